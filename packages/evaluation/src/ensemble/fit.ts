import { KgError, NEIGHBOR_BANDS, type IndexedGraph, type LinkScorer } from 'keplm/core';
import { Contest, type CandidateSet } from '../contest';
import { sampleTriples } from '../queries';
import type { ScoringOptions } from '../tiles';
import { gatherEvidence, type Evidence } from './evidence';
import { KNEE, type MemberWeights } from './scorer';

export interface EnsembleFit {
  weights: MemberWeights[];
  /** The validation queries that they were fitted on. */
  queries: number;
}

const MOST_TRIPLES = 5000;
const STEPS = 120;
const RATE = 0.15;
/** The pull of each factor's logarithm towards 0, against the summed loss. A factor needs some queries to move. */
const SHRINKAGE = 4;
/** The loss is -log(p + FLOOR), so that queries which no weights could answer do not set them. */
const FLOOR = 0.02;

/** A member's parameters are the logarithms of its weights, laid out in this order. */
const [WEIGHT, PEAK, BY_ANCHOR] = [0, 1, 2];
const BY_CANDIDATE = BY_ANCHOR + NEIGHBOR_BANDS.length;
const BY_RELATION = BY_CANDIDATE + NEIGHBOR_BANDS.length;

/** Adds one query's gradient, by the logarithms of `factors` [members][parameters]. `terms` is room to work in. */
function addGradient(
  { anchorBand, relation, bands, masses, scores }: Evidence,
  factors: Float64Array[],
  gradients: Float64Array[],
  terms: Float64Array[],
): void {
  const count = bands.length;
  const { exp, max } = Math;
  const shares = terms[factors.length].fill(0, 0, count);
  const queryFactor = (own: Float64Array): number =>
    own[WEIGHT] * own[BY_ANCHOR + anchorBand] * own[BY_RELATION + relation];
  factors.forEach((own, member) => {
    const [factor, z, term] = [queryFactor(own), scores[member], terms[member]];
    for (let at = 0; at < count; at++) {
      term[at] = factor * own[BY_CANDIDATE + bands[at]] * (z[at] > KNEE ? KNEE + own[PEAK] * (z[at] - KNEE) : z[at]);
      shares[at] += term[at];
    }
  });
  let [most, total] = [-Infinity, 0];
  for (let at = 0; at < count; at++) if (masses[at] > 0) most = max(most, shares[at]);
  for (let at = 0; at < count; at++) total += shares[at] = masses[at] > 0 ? masses[at] * exp(shares[at] - most) : 0;
  const pull = shares[0] / (shares[0] + FLOOR * total);
  factors.forEach((own, member) => {
    const [factor, z, term, gradient] = [queryFactor(own), scores[member], terms[member], gradients[member]];
    let sum = 0;
    for (let at = 0; at < count; at++) {
      const error = pull * (shares[at] / total - +(at === 0));
      sum += error * term[at];
      gradient[BY_CANDIDATE + bands[at]] += error * term[at];
      if (z[at] > KNEE) gradient[PEAK] += error * factor * own[BY_CANDIDATE + bands[at]] * own[PEAK] * (z[at] - KNEE);
    }
    for (const parameter of [WEIGHT, BY_ANCHOR + anchorBand, BY_RELATION + relation]) gradient[parameter] += sum;
  });
}

/** Makes the answers likely under a softmax of the combined scores. Each step follows the gradient of all the queries. */
export function fitWeights(evidence: Evidence[], members: number, directedRelations: number): MemberWeights[] {
  const arrays = (count: number, length: number): Float64Array[] =>
    Array.from({ length: count }, () => new Float64Array(length));
  const [logs, gradients, squares] = [0, 1, 2].map(() => arrays(members, BY_RELATION + directedRelations));
  const terms = arrays(
    members + 1,
    evidence.reduce((most, { bands }) => Math.max(most, bands.length), 0),
  );
  const factorsNow = (): Float64Array[] => logs.map((own) => own.map(Math.exp));
  for (let step = 0; step < STEPS; step++) {
    const factors = factorsNow();
    gradients.forEach((gradient, member) =>
      gradient.set(logs[member].map((log, at) => (at === WEIGHT ? 0.1 : SHRINKAGE) * log)),
    );
    for (const query of evidence) addGradient(query, factors, gradients, terms);
    // Each parameter's step is scaled by its recent gradients, since a rare relation's are a thousandth of a weight's.
    gradients.forEach((gradient, member) =>
      gradient.forEach((slope, at) => {
        const square = (squares[member][at] = step === 0 ? slope ** 2 : 0.9 * squares[member][at] + 0.1 * slope ** 2);
        logs[member][at] -= (RATE * (1 - step / STEPS) * slope) / (Math.sqrt(square) + SHRINKAGE);
      }),
    );
  }
  return factorsNow().map((own) => ({
    weight: own[WEIGHT],
    peak: own[PEAK],
    byAnchor: [...own.subarray(BY_ANCHOR, BY_CANDIDATE)],
    byCandidate: [...own.subarray(BY_CANDIDATE, BY_RELATION)],
    byRelation: [...own.subarray(BY_RELATION)],
  }));
}

/** Learns the weights for `ensembleScorer` on the graph's validation split. */
export async function fitEnsemble(
  members: LinkScorer[],
  graph: IndexedGraph,
  options: ScoringOptions & { candidates?: CandidateSet } = {},
): Promise<EnsembleFit> {
  const { valid } = graph.triples;
  if (valid.length === 0)
    throw new KgError(
      'KG_NOT_FOUND',
      'The graph has no validation triples to learn the weights on',
      'Make splits with kg split',
    );
  const contest = Contest.of(graph, valid, sampleTriples(valid, MOST_TRIPLES, 0), options.candidates);
  const evidence = await gatherEvidence(members, graph, contest, options);
  return { weights: fitWeights(evidence, members.length, 2 * graph.relations.ids.length), queries: evidence.length };
}
