import type { IndexedTriples, Vocabulary } from 'keplm/core';
import type { Encoder, TextList, Tokenizer, Tokens } from 'keplm/encoder';
import type { EntityPair } from 'keplm/evaluation';

/** The texts that are read, by index. */
export interface GraphTexts {
  entities: TextList;
  relations: TextList;
}

/** Bounds memory on a graph of millions of entities. */
const MOST_KEPT = 500_000;

/** A relation's name or else its id, with underscores and slashes as spaces. */
export const relationTexts = ({ ids, names }: Vocabulary): TextList => ({
  length: ids.length,
  get: (relation) => (names.get(relation).trim() || ids.get(relation)).replace(/[_/]+/g, ' ').trim(),
});

/** Tokenises each text when it is first needed, and keeps its ids without the special tokens. */
class TokenCache {
  private readonly kept = new Map<number, number[]>();

  constructor(
    private readonly texts: TextList,
    private readonly tokenizer: Tokenizer,
    private readonly maxLength: number,
  ) {}

  async get(indexes: number[]): Promise<number[][]> {
    if (this.kept.size > MOST_KEPT) this.kept.clear();
    const missing = [...new Set(indexes)].filter((index) => !this.kept.has(index));
    if (missing.length > 0) {
      const tokens = await this.tokenizer.encode(
        missing.map((index) => this.texts.get(index)),
        this.maxLength,
      );
      tokens.forEach(({ ids }, at) => this.kept.set(missing[at], ids.slice(1, -1)));
    }
    return indexes.map((index) => this.kept.get(index)!);
  }
}

/** The lengths left once the longest text has lost its last token often enough. Of equals, the tail loses, then the head. */
export function cutLengths(lengths: number[], budget: number): number[] {
  const kept = [...lengths];
  for (let excess = kept.reduce((sum, length) => sum + length, -budget); excess > 0; excess--) {
    const longest = Math.max(...kept);
    kept[kept.at(-1) === longest ? kept.length - 1 : kept.indexOf(longest)]--;
  }
  return kept;
}

/** Writes triples and pairs as the encoder reads them, from the ids of their texts. */
export class Sequences {
  private readonly entities: TokenCache;
  private readonly relations: TokenCache;

  constructor(
    private readonly encoder: Encoder,
    texts: GraphTexts,
    readonly maxLength: number,
  ) {
    this.entities = new TokenCache(texts.entities, encoder.tokenizer, maxLength);
    this.relations = new TokenCache(texts.relations, encoder.tokenizer, maxLength);
  }

  /** `[CLS] head [SEP] relation [SEP] tail [SEP]`, in segments 0, 1 and 0. */
  async ofTriples(triples: IndexedTriples): Promise<Tokens[]> {
    const column = (field: number): number[] =>
      Array.from({ length: triples.length / 3 }, (_, row) => triples[3 * row + field]);
    return this.join([
      await this.entities.get(column(0)),
      await this.relations.get(column(1)),
      await this.entities.get(column(2)),
    ]);
  }

  /** `[CLS] head [SEP] tail [SEP]`, in segments 0 and 1. */
  async ofPairs(pairs: EntityPair[]): Promise<Tokens[]> {
    return this.join([
      await this.entities.get(pairs.map(([head]) => head)),
      await this.entities.get(pairs.map(([, tail]) => tail)),
    ]);
  }

  private async join(columns: number[][][]): Promise<Tokens[]> {
    const [
      {
        ids: [start, separator],
      },
    ] = await this.encoder.tokenizer.encode([''], this.maxLength);
    // RoBERTa has one segment only.
    const segments = Math.min(2, this.encoder.bert.config.type_vocab_size);
    return columns[0].map((_, row) => {
      const parts = columns.map((column) => column[row]);
      const lengths = cutLengths(
        parts.map(({ length }) => length),
        this.maxLength - parts.length - 1,
      );
      const [ids, segmentIds] = [[start], [0]];
      parts.forEach((part, at) => {
        ids.push(...part.slice(0, lengths[at]), separator);
        while (segmentIds.length < ids.length) segmentIds.push(at % segments);
      });
      return { ids, segmentIds };
    });
  }
}
