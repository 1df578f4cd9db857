import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { KgError, type IndexedGraph, type JobControl, type LinkScorer } from 'keplm/core';
import { writeAtomically } from 'keplm/engine';
import { directedQueries, forEachBlock, includesSorted, knownAnswers, sampleTriples } from 'keplm/evaluation';
import { TripleIndex } from './triple-index';

/** A hub's surroundings are most of the graph, and say nothing. Past this many, entities count as far. */
const MOST_NEIGHBORS = 5000;
const MOST_TRIPLES = 3000;
const MOST_HOPS = 8;
const FITTING_ROUNDS = 50;
/** A relation's bonuses are drawn to those of all relations as if by this many answers in each band. */
const PRIOR_ANSWERS = 1;

export interface BonusFitting {
  hops: number;
  /** Scores over this are log-probabilities, give or take a constant. */
  temperature: number;
  /** Where the fitted bonuses are kept. */
  folder: string;
  /** The graph whose validation triples they are fitted on, and the plain scorer for it. */
  graph: IndexedGraph;
  scorer: LinkScorer;
}

/** For each relation id, the bonuses of its tail and its head queries: one for each band from 1. */
type Bonuses = Record<string, [tail: number[], head: number[]]>;

/**
 * The entities near a query's anchor, each with its band: its distance, or `hops + 1` for one that has the asked
 * relation with the anchor the other way round. All others are in band 0.
 */
function bandsAround(graph: IndexedGraph, anchor: number, relation: number, hops: number): Map<number, number> {
  const index = TripleIndex.of(graph);
  const relationCount = graph.relations.ids.length;
  const bands = index.distancesFrom(anchor, hops, MOST_NEIGHBORS);
  for (const [entity, distance] of bands) {
    if (distance > 1) break;
    const [head, tail] = relation < relationCount ? [entity, anchor] : [anchor, entity];
    if (distance === 1 && index.has(head, relation % relationCount, tail)) bands.set(entity, hops + 1);
  }
  return bands;
}

/** A validation query: how likely the model finds the candidates of each band, and which has the answer. */
export interface Evidence {
  masses: Float64Array;
  answerAt: number;
}

/** The factors on those masses under which the answers are most likely, by iterative scaling from `prior`. */
export function fitFactors(evidence: Evidence[], prior: number[]): number[] {
  let factors = prior;
  const answers = prior.map((_, band) => evidence.filter(({ answerAt }) => answerAt === band).length);
  for (let round = 0; round < FITTING_ROUNDS; round++) {
    const exposure = prior.map((factor) => PRIOR_ANSWERS / factor);
    for (const { masses } of evidence) {
      const total = masses.reduce((sum, mass, band) => sum + mass * factors[band], 0);
      masses.forEach((mass, band) => (exposure[band] += mass / total));
    }
    factors = exposure.map((exposed, band) => (answers[band] + PRIOR_ANSWERS) / exposed);
  }
  return factors;
}

async function fitBonuses({ hops, temperature, graph, scorer }: BonusFitting, control: JobControl): Promise<Bonuses> {
  const relationCount = graph.relations.ids.length;
  const entityCount = graph.entities.ids.length;
  const queries = directedQueries(sampleTriples(graph.triples.valid, MOST_TRIPLES, 0), relationCount);
  const known = knownAnswers(graph, queries, [graph.triples.train, graph.triples.valid]);
  const evidence = Array.from(queries.answers, () => ({
    masses: new Float64Array(hops + 2),
    answerAt: 0,
    peak: -Infinity,
  }));
  const note = (query: number, scores: Float32Array, from: number): void => {
    const found = evidence[query];
    const answer = queries.answers[query];
    const bands = bandsAround(graph, queries.anchors[query], queries.relations[query], hops);
    const peak = scores.reduce((most, score) => Math.max(most, score), found.peak);
    found.masses = found.masses.map((mass) => mass * Math.exp((found.peak - peak) / temperature));
    Object.assign(found, { peak, answerAt: bands.get(answer) ?? 0 });
    scores.forEach((score, at) => {
      const mass = Math.exp((score - peak) / temperature);
      // Most candidates weigh too little for their band to be worth looking up.
      if (mass > 1e-9 && (from + at === answer || !includesSorted(known[query], from + at)))
        found.masses[bands.get(from + at) ?? 0] += mass;
    });
  };
  await forEachBlock(scorer, entityCount, queries, control, ({ forEachRow }) => forEachRow(note));
  const usable = (_: unknown, query: number): boolean => evidence[query].masses.some(Boolean);
  const shared = fitFactors(evidence.filter(usable), new Array<number>(hops + 2).fill(1));
  const bonusesOf = (relation: number): number[] => {
    const [far, ...near] = fitFactors(
      evidence.filter((found, query) => queries.relations[query] === relation && usable(found, query)),
      shared,
    );
    return near.map((factor) => temperature * Math.log(factor / far));
  };
  return Object.fromEntries(
    Array.from({ length: relationCount }, (_, relation) => [
      graph.relations.ids.get(relation),
      [bonusesOf(relation), bonusesOf(relation + relationCount)],
    ]),
  );
}

async function keptBonuses(fitting: BonusFitting, control: JobControl): Promise<Bonuses> {
  const path = join(fitting.folder, `neighbor-bonuses-${fitting.hops}.json`);
  if (existsSync(path)) return JSON.parse(await readFile(path, 'utf8'));
  if (!(Number.isInteger(fitting.hops) && fitting.hops >= 1 && fitting.hops <= MOST_HOPS))
    throw new KgError(
      'KG_USAGE',
      `--neighbor-hops cannot be ${fitting.hops}`,
      `Give a whole number from 1 to ${MOST_HOPS}`,
    );
  control.reporter?.message('Fitting the neighbour bonuses on validation triples. They are kept with the run.');
  const bonuses = await fitBonuses(fitting, control);
  await mkdir(fitting.folder, { recursive: true });
  await writeAtomically(path, [JSON.stringify(bonuses)]);
  return bonuses;
}

/** Re-ranking after SimKGC: a candidate gains by its distance from the anchor in `graph`'s training triples. */
export async function withNeighborBonus(
  scorer: LinkScorer,
  graph: IndexedGraph,
  fitting: BonusFitting,
  control: JobControl = {},
): Promise<LinkScorer> {
  const bonuses = await keptBonuses(fitting, control);
  const { ids } = graph.relations;
  return {
    ...scorer,
    async score(queries, candidates) {
      const scores = await scorer.score(queries, candidates);
      const columns = new Map<number, number[]>();
      candidates.forEach((entity, column) => columns.get(entity)?.push(column) ?? columns.set(entity, [column]));
      queries.anchors.forEach((anchor, row) => {
        const relation = queries.relations[row];
        const id = ids.get(relation % ids.length);
        if (!Object.hasOwn(bonuses, id)) return;
        const byBand = [0, ...bonuses[id][+(relation >= ids.length)]];
        for (const [entity, band] of bandsAround(graph, anchor, relation, fitting.hops))
          for (const column of columns.get(entity) ?? []) scores[row * candidates.length + column] += byBand[band];
      });
      return scores;
    },
  };
}
