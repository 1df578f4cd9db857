import type { EntityText, Split, Triple } from './triple';

/** `fact`: links between entities. `literal`: each tail is a plain value. `negative`: links labelled as false. */
export type TripleRole = 'fact' | 'literal' | 'negative';

/**
 * Triples as places in a UTF-8 buffer, so that a reader can hand millions to a store without making a string.
 * The arrays are valid only until the next batch is asked for: a reader may reuse them.
 */
export interface TripleBatch {
  kind: 'triples';
  split: Split;
  role: TripleRole;
  count: number;
  bytes: Uint8Array;
  /** [count, 6]: start and end in `bytes` of the head, the relation and the tail. */
  spans: Int32Array;
}

export interface TextBatch {
  kind: 'text';
  of: 'entity' | 'relation';
  texts: EntityText[];
}

/** What every reader yields and every store takes. */
export type GraphBatch = TripleBatch | TextBatch;

/** Packs triples that share a split and a role. */
export function packTriples(
  triples: readonly Triple[],
  split: Split = 'train',
  role: TripleRole = 'fact',
): TripleBatch {
  // A UTF-16 code unit takes at most three bytes.
  const capacity = 3 * triples.reduce((sum, t) => sum + t.head.length + t.relation.length + t.tail.length, 0);
  const bytes = Buffer.allocUnsafe(capacity);
  const spans = new Int32Array(6 * triples.length);
  let end = 0;
  let at = 0;
  for (const { head, relation, tail } of triples) {
    for (const field of [head, relation, tail]) {
      spans[at++] = end;
      spans[at++] = end += bytes.write(field, end);
    }
  }
  return { kind: 'triples', split, role, count: triples.length, bytes, spans };
}

export function unpackTriples({ bytes, spans, count, role }: TripleBatch): Triple[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const field = (at: number): string => buffer.toString('utf8', spans[at], spans[at + 1]);
  return Array.from({ length: count }, (_, row) => ({
    head: field(6 * row),
    relation: field(6 * row + 2),
    tail: field(6 * row + 4),
    ...(role === 'literal' && { literal: true }),
  }));
}
