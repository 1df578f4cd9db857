import type { IndexedTriples, Random } from 'keplm/core';

/** One set of candidates for a whole batch. Each query takes one column for its answer, and has the rest as negatives. */
export interface SharedNegatives {
  candidates: Int32Array;
  /** For each query, the column that holds its answer, or else column 0. */
  labels: Int32Array;
  /** For each candidate, minus the log of its chance to be drawn. Added to scores, it makes a softmax over the sample estimate the full one. */
  corrections: Float32Array;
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

  /** `negatives` must be less than the number of entities. */
  draw(answers: Int32Array, negatives: number, random: Random): SharedNegatives {
    const { train, uses, columns, frequentShare } = this;
    const triples = train.length / 3;
    const candidates = new Int32Array(negatives + 1);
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
    const labels = answers.map((answer) => Math.max(0, columns[answer] - 1));
    const corrections = new Float32Array(candidates.length);
    candidates.forEach((entity, column) => {
      const chance = (frequentShare * uses[entity]) / (2 * triples) + (1 - frequentShare) / uses.length;
      corrections[column] = -Math.log(-Math.expm1(draws * Math.log1p(-chance)));
      columns[entity] = 0;
    });
    return { candidates, labels, corrections };
  }
}
