// The library's front door: one function for each user job.
export { InputError, KgError } from 'keplm/core';
export type { EntityText, JobControl, Reporter, Split, Triple } from 'keplm/core';
