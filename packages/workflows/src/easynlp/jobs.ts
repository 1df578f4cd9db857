import { lazy } from '../lazy';

export type { EasyNlpResult } from './easynlp';
export type { EasyNlpOptions } from './flags';
export const easyNlp = lazy(async () => (await import('./easynlp')).easyNlp);
