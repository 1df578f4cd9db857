import { lazy } from '../lazy';

export type { Discovery, NewWord } from 'keplm/corpus';
export type { FindWordsOptions } from './find-words';
export const findWords = lazy(async () => (await import('./find-words')).findWords);
