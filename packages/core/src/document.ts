/** A stretch of a text, as `slice` takes it: in UTF-16 units, the end left out. */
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
  /** Taken from a graph, so the text may not state it. Absent on the source's own labels. */
  distant?: boolean;
}

export interface Word extends TextSpan {
  /** The index, in the document, of the word that it depends on, or -1 for a root. Absent without a parse. */
  head?: number;
  /** Its part of speech, where the source gives one. */
  tag?: string;
}

/** Text with its entities marked: what every corpus reader and the linker yield, and what the methods train on. */
export interface Document {
  title?: string;
  text: string;
  entities: DocumentEntity[];
  /** In the order of their starts. An annotated source's may overlap; the linker's never do. */
  mentions: Mention[];
  relations: DocumentRelation[];
  /** Present where the source divides its text so. */
  sentences?: TextSpan[];
  words?: Word[];
}
