export const SPLITS = ['train', 'valid', 'test'] as const;
export type Split = (typeof SPLITS)[number];
export type HeldOutSplit = Exclude<Split, 'train'>;

/** One fact. Ids are opaque strings: nothing trims, folds or parses them. */
export interface Triple {
  head: string;
  relation: string;
  tail: string;
  /** The tail is a plain value, such as a date: it is kept, but is no entity and nobody's neighbour. */
  literal?: boolean;
}

/** What a source says about an entity or a relation in words. */
export interface EntityText {
  id: string;
  name?: string;
  aliases?: string[];
  description?: string;
  types?: string[];
}
