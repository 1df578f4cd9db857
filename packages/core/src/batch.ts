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
  const fields: string[] = [];
  for (const { head, relation, tail } of triples) fields.push(head, relation, tail);
  // One call encodes them all several times faster than a call for each. The gap keeps half characters apart.
  const text = fields.join(' ');
  const bytes = Buffer.from(text);
  const isAscii = bytes.length === text.length;
  const spans = new Int32Array(2 * fields.length);
  let at = 0;
  fields.forEach(({ length }, field) => {
    spans[2 * field] = at;
    if (isAscii) at += length;
    // A character's first byte gives its size. One of four bytes stands for two UTF-16 units.
    for (let units = isAscii ? 0 : length; units > 0;) {
      const size = bytes[at] < 0x80 ? 1 : bytes[at] < 0xe0 ? 2 : bytes[at] < 0xf0 ? 3 : 4;
      at += size;
      units -= size === 4 ? 2 : 1;
    }
    spans[2 * field + 1] = at++;
  });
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
