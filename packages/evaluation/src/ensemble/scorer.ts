import { countNeighbors, neighborBand, Random, type IndexedGraph, type LinkQueries, type LinkScorer } from 'keplm/core';

/** What one model's standardised score is multiplied by: the product of `weight` and of whichever factors apply. */
export interface MemberWeights {
  weight: number;
  /** For the part of a score that lies over `KNEE`. */
  peak: number;
  /** By the band of training neighbours of the query's own entity, and of the candidate. */
  byAnchor: number[];
  byCandidate: number[];
  /** By directed relation. */
  byRelation: number[];
}

/** In standard deviations. Chance alone gives scores up to about here. */
export const KNEE = 3;
/** A model rules a candidate out by a score below this, which no other model's can outweigh. */
export const VETO = -1e20;
const REFERENCE_ENTITIES = 1024;

/** Each entity's band of training neighbours. */
export const bandsOf = ({ triples, entities }: IndexedGraph): Uint8Array =>
  Uint8Array.from(countNeighbors(triples.train, entities.ids.length), (neighbors) => neighborBand(neighbors));

/** The entities over which each query's scores are standardised. They are fixed, so no score depends on its tile. */
export const referenceOf = ({ entities }: IndexedGraph): Int32Array =>
  new Random(0).permutation(entities.ids.length).slice(0, REFERENCE_ENTITIES).sort();

/** A score less `mean`, times `scale`, is in standard deviations. A model with nothing to say has a scale of 0. */
export interface Standardiser {
  mean: number;
  scale: number;
}

export async function standardisers(
  scorer: LinkScorer,
  queries: LinkQueries,
  reference: Int32Array,
): Promise<Standardiser[]> {
  const scores = await scorer.score(queries, reference);
  return Array.from(queries.anchors, (_, query) => {
    const row = scores.subarray(query * reference.length, (query + 1) * reference.length);
    let [count, mean, squares] = [0, 0, 0];
    for (let at = 0; at < row.length; at++) {
      if (row[at] < VETO) continue;
      const gap = row[at] - mean;
      mean += gap / ++count;
      squares += gap * (row[at] - mean);
    }
    return { mean, scale: squares > 0 ? Math.sqrt(count / squares) : 0 };
  });
}

export interface EnsembleScorer extends LinkScorer {
  /** Each member's weight in a query, before the candidates' own factors. */
  weightsFor(anchor: number, directedRelation: number): number[];
}

/** The weighted sum of the members' standardised scores. An anchor beyond the graph's entities has no neighbours. */
export function ensembleScorer(members: LinkScorer[], weights: MemberWeights[], graph: IndexedGraph): EnsembleScorer {
  const [bands, reference] = [bandsOf(graph), referenceOf(graph)];
  let sums = new Float32Array();
  // The ranker asks about the same queries for one tile after another.
  let last: { queries: string; standards: Standardiser[][] } | undefined;
  const weightsFor: EnsembleScorer['weightsFor'] = (anchor, relation) =>
    weights.map(({ weight, byAnchor, byRelation }) => weight * byAnchor[bands[anchor] ?? 0] * byRelation[relation]);
  return {
    weightsFor,
    async prepare(candidates) {
      for (const member of members) await member.prepare?.(candidates);
    },
    async score(queries, candidates) {
      const key = `${queries.anchors} ${queries.relations}`;
      if (last?.queries !== key) {
        const standards: Standardiser[][] = [];
        for (const member of members) standards.push(await standardisers(member, queries, reference));
        last = { queries: key, standards };
      }
      const width = candidates.length;
      if (sums.length === queries.anchors.length * width) sums.fill(0);
      else sums = new Float32Array(queries.anchors.length * width);
      for (const [at, { peak, byCandidate }] of weights.entries()) {
        const scores = await members[at].score(queries, candidates);
        const factors = Float32Array.from(candidates, (entity) => byCandidate[bands[entity] ?? 0]);
        last.standards[at].forEach((standard, row) => {
          const factor = weightsFor(queries.anchors[row], queries.relations[row])[at];
          const [from, to] = [row * width, (row + 1) * width];
          addRow(sums.subarray(from, to), scores.subarray(from, to), standard, factor, factors, peak);
        });
      }
      return sums;
    },
  };
}

function addRow(
  sums: Float32Array,
  scores: Float32Array,
  { mean, scale }: Standardiser,
  factor: number,
  factors: Float32Array,
  peak: number,
): void {
  for (let at = 0; at < sums.length; at++) {
    const z = (scores[at] - mean) * scale;
    sums[at] += scores[at] < VETO ? scores[at] : factor * factors[at] * (z > KNEE ? KNEE + peak * (z - KNEE) : z);
  }
}
