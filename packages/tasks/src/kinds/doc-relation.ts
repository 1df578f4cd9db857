import { tag } from './tag';

// PLACEHOLDER
export const docRelation = tag;
