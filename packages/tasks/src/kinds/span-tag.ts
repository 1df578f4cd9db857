import { tag } from './tag';

// PLACEHOLDER
export const spanTag = tag;
