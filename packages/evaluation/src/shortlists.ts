// Ranking for models that pay for each triple: each answer meets a list of rivals, and nothing else is scored.
import { dealOut, range, ranks, silentReporter, type JobControl } from 'keplm/core';
import type { AnsweredQueries } from './queries';
import { standingAmong, type Standing } from './ranker';
import { completed, type TripleScorer } from './triple-scorer';

/** Where finished standings are kept, so that an interrupted ranking can go on. */
export interface RankJournal {
  /** By query. */
  readonly done: ReadonlyMap<number, Standing>;
  add(standings: [query: number, standing: Standing][]): Promise<void>;
}

export interface ShortlistOptions extends JobControl {
  journal?: RankJournal;
}

export interface Shortlists {
  queries: AnsweredQueries;
  relationCount: number;
  /** The queries to rank. By default, all. */
  chosen?: Int32Array;
  /** None is an answer. Queries that ask the same must have the same rivals, which are then scored once. */
  rivalsOf(query: number): Int32Array;
  /** Their number, where that is known without listing them. */
  countOf?(query: number): number;
}

/** Triples between two entries of the journal: enough to fill batches, and little to lose. */
const BLOCK_TRIPLES = 4096;
const TRIAL_TRIPLES = 128;

/** The chosen queries, grouped by what they ask. */
function groupsOf({ anchors, relations }: AnsweredQueries, chosen: Int32Array): number[][] {
  const groups = new Map<string, number[]>();
  for (const query of chosen) {
    const key = `${anchors[query]} ${relations[query]}`;
    if (!groups.get(key)?.push(query)) groups.set(key, [query]);
  }
  return [...groups.values()];
}

/** Times a few of the triples, after a first call that compiles the model. */
async function estimateMinutes(scorer: TripleScorer, triples: Int32Array, total: number): Promise<number> {
  const trial = triples.subarray(0, 3 * TRIAL_TRIPLES);
  await scorer.scoreTriples(trial.subarray(0, 3));
  const started = performance.now();
  await scorer.scoreTriples(trial);
  return Math.ceil((((performance.now() - started) / 60_000) * total) / (trial.length / 3));
}

/** The standing of each chosen query's answer among its rivals, by query. */
export async function rankShortlists(
  scorer: TripleScorer,
  { queries, relationCount, chosen, rivalsOf, countOf = (query) => rivalsOf(query).length }: Shortlists,
  { journal, reporter = silentReporter, signal }: ShortlistOptions = {},
): Promise<Map<number, Standing>> {
  const { anchors, relations, answers } = queries;
  const standings = new Map(journal?.done);
  const groups = groupsOf(
    queries,
    (chosen ?? range(anchors.length)).filter((query) => !standings.has(query)),
  );
  const sizes = groups.map((group) => group.length + countOf(group[0]));
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (standings.size > 0) reporter.message(`The ranks of ${standings.size} queries are kept from before.`);

  const triplesOf = (group: number[]): number[] =>
    [...group.map((query) => answers[query]), ...rivalsOf(group[0])].flatMap((candidate) =>
      completed(anchors[group[0]], relations[group[0]], candidate, relationCount),
    );
  const progress = reporter.task('Ranking', total);
  const starts = [0];
  for (let end = 0; end < groups.length; starts.push(end))
    for (let size = 0; end < groups.length && size < BLOCK_TRIPLES;) size += sizes[end++];
  const { count: sharers } = ranks();
  let scored = 0;

  async function rankBlock(number: number): Promise<[number, Standing][]> {
    const [first, end] = starts.slice(number, number + 2);
    const block = groups.slice(first, end);
    const triples = Int32Array.from(block.flatMap(triplesOf));
    if (journal && first === 0 && total > BLOCK_TRIPLES) {
      const [count, minutes] = [total, await estimateMinutes(scorer, triples, total / sharers)].map((n) =>
        n.toLocaleString('en-US'),
      );
      reporter.message(
        `Scoring ${count} triples will take about ${minutes} min. It can be stopped and resumed; --sample and --rerank shorten it.`,
      );
    }
    const inner = { update: (done: number) => progress.update(scored + sharers * done), finish: () => undefined };
    const scores = await scorer.scoreTriples(triples, { signal, reporter: { ...reporter, task: () => inner } });
    let at = 0;
    scored += sharers * scores.length;
    return block.flatMap((group, index) => {
      const own = scores.subarray(at, (at += sizes[first + index]));
      const rivals = own.subarray(group.length);
      return group.map((query, member): [number, Standing] => [query, standingAmong(rivals, own[member])]);
    });
  }

  try {
    for await (const finished of dealOut(starts.length - 1, rankBlock)) {
      await journal?.add(finished);
      for (const [query, standing] of finished) standings.set(query, standing);
    }
  } finally {
    progress.finish();
  }
  return standings;
}
