import { lazy } from '../lazy';

export type { Arm } from './arms';
export type { ArmResult, CompareOptions, Comparison } from './compare';
export type { Difference } from './verdict';
export const compare = lazy(async () => (await import('./compare')).compare);
