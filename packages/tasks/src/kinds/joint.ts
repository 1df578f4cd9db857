import { tag } from './tag';

// PLACEHOLDER
export const joint = tag;
