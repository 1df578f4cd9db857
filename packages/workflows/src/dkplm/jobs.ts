import { lazy } from '../lazy';

export type { CorpusLongTailOptions, LongTailEntity } from './long-tail';
export const corpusLongTail = lazy(async () => (await import('./long-tail')).corpusLongTail);
export type { DkplmFiles, DkplmFilesOptions } from './write-files';
export const writeDkplmFiles = lazy(async () => (await import('./write-files')).writeDkplmFiles);
export type { DkplmOptions, DkplmResult } from './pretrain';
