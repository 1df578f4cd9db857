import type { IndexedTriples, Random } from 'keplm/core';

/** One set of candidates for a whole batch. Each query takes a column for each of its answers, and has the rest as negatives. */
export interface SharedNegatives {
  candidates: Int32Array;
  /** For each answer, the column that holds it, or else one that it displaces in its own row. */
  columns: Int32Array;
  /** For each candidate, minus the log of its chance to be drawn. Added to scores, it makes a softmax over the sample estimate the full one. */
  corrections: Float32Array;
}

/** Gives each answer at column -1 the first column that no other answer of its row has. */
function displaceForMissing(columns: Int32Array, rows: Int32Array, count: number): Int32Array {
  const takenBy = new Int32Array(count).fill(-1);
  for (let first = 0, end = 0; first < rows.length; first = end) {
    const row = rows[first];
    for (; rows[end] === row; end++) if (columns[end] >= 0) takenBy[columns[end]] = row;
    for (let at = first, free = 0; at < end; at++) {
      if (columns[at] >= 0) continue;
      while (takenBy[free] === row) free++;
      columns[at] = free++;
    }
  }
  return columns;
}

/** Draws distinct entities: some uniformly, and the rest by how often they occur in training triples. */
export class NegativeSampler {
  private readonly uses: Int32Array;
  /** For each entity, one more than its column in the sample being drawn. */
  private readonly columns: Int32Array;

  constructor(
    private readonly train: IndexedTriples,
    entityCount: number,
    private readonly frequentShare: number,
  ) {
    this.uses = new Int32Array(entityCount);
    this.columns = new Int32Array(entityCount);
    for (let at = 0; at < train.length; at += 3) {
      this.uses[train[at]]++;
      this.uses[train[at + 2]]++;
    }
  }

  /** `count` must be less than the number of entities. The answers of one row are adjacent. */
  draw(count: number, answers: Int32Array, rows: Int32Array, random: Random): SharedNegatives {
    const { train, uses, columns, frequentShare } = this;
    const triples = train.length / 3;
    const candidates = new Int32Array(count);
    let draws = 0;
    for (let found = 0; found < candidates.length; draws++) {
      const entity =
        random.next() < frequentShare
          ? train[3 * random.below(triples) + 2 * random.below(2)]
          : random.below(uses.length);
      if (columns[entity] > 0) continue;
      candidates[found++] = entity;
      columns[entity] = found;
    }
    const placed = displaceForMissing(
      answers.map((answer) => columns[answer] - 1),
      rows,
      count,
    );
    const corrections = new Float32Array(candidates.length);
    candidates.forEach((entity, column) => {
      const chance = (frequentShare * uses[entity]) / (2 * triples) + (1 - frequentShare) / uses.length;
      corrections[column] = -Math.log(-Math.expm1(draws * Math.log1p(-chance)));
      columns[entity] = 0;
    });
    return { candidates, columns: placed, corrections };
  }
}
