/** A stretch of a text, as `slice` takes it. */
export interface TextSpan {
  start: number;
  end: number;
}

/** One thing that a document speaks of, however often. */
export interface DocumentEntity {
  /** In the graph. Absent where the source marks a mention and does not say whose it is. */
  id?: string;
  name: string;
  types?: string[];
}

export interface Mention extends TextSpan {
  /** An index into the document's entities. */
  entity: number;
}

/** A fact between two of the document's entities, by index. */
export interface DocumentRelation {
  head: number;
  relation: string;
  tail: number;
}

export interface Word extends TextSpan {
  /** The index of the word that it depends on, or -1 for the root. Absent without a parse. */
  head?: number;
}

/** Text with its entities marked: what every corpus reader and the linker yield, and what the methods train on. */
export interface Document {
  title?: string;
  text: string;
  entities: DocumentEntity[];
  /** In the order of their starts. */
  mentions: Mention[];
  relations: DocumentRelation[];
  /** Present where the source divides its text so. */
  sentences?: TextSpan[];
  words?: Word[];
}
