import { lazy } from '../lazy';

export type { Document } from 'keplm/core';
export type { LinkOptions, LinkResult } from './link-corpus';
export const linkCorpus = lazy(async () => (await import('./link-corpus')).linkCorpus);
export const loadLinker = lazy(async () => (await import('./source')).loadLinker);
