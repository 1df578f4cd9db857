import { tag } from './tag';

// PLACEHOLDER
export const mrcTag = tag;
