import { lazy } from '../lazy';

export type { ExtractedFact, PhraseMapping } from 'keplm/zoo';
export type { ExtractOptions, ExtractResult } from './extract';
export const extractFacts = lazy(async () => (await import('./extract')).extractFacts);
