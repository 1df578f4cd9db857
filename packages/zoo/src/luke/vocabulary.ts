export const SPECIAL_ENTITIES = ['[PAD]', '[UNK]', '[MASK]', '[MASK2]'] as const;

/** The rows of the entity table by title, as in `entity_vocab.json`. Several titles may share a row. */
export class EntityVocabulary {
  /** The special entries alone. */
  static readonly BARE = new EntityVocabulary(
    new Map(SPECIAL_ENTITIES.map((title, row) => [title, row])),
    SPECIAL_ENTITIES.length,
  );

  /** `rows` has every special entry, in any place. */
  constructor(
    readonly rows: ReadonlyMap<string, number>,
    readonly size: number,
  ) {}

  /** That of `[UNK]` for a title that it lacks. */
  rowOf(title: string): number {
    return this.rows.get(title) ?? this.rows.get('[UNK]')!;
  }

  /** With up to `most` further titles after its own, the most mentioned first. */
  extended(counts: Iterable<[title: string, count: number]>, most: number): EntityVocabulary {
    const added = [...counts]
      .filter(([title]) => !this.rows.has(title))
      .sort(([, a], [, b]) => b - a)
      .slice(0, most)
      .map(([title], at) => [title, this.size + at] as const);
    return new EntityVocabulary(new Map([...this.rows, ...added]), this.size + added.length);
  }
}
