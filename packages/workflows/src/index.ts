// The library's front door: one function for each user job.
import { lazy } from './lazy';

export { InputError, KgError } from 'keplm/core';
export type { EntityText, JobControl, Reporter, Split, Triple } from 'keplm/core';

export type { IndexedGraph } from 'keplm/core';
export type { LoadGraphOptions, StoreOptions } from './open-store';
export const loadGraph = lazy(async () => (await import('./open-store')).loadGraph);
