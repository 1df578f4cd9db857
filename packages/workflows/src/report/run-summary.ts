import { countNeighbors, KgError } from 'keplm/core';
import { withDevice } from 'keplm/engine';
import type { RunReport } from 'keplm/report';
import { Run } from 'keplm/trainer';
import { learnedLinks, LinkRun, taskOf } from '../link-model';
import { LEAST_POINTS, mapEntities } from './entity-map';
import { readHistory } from './history';
import { rankHeldOut } from './ranking';
import type { ReportOptions } from './write-report';

const DEFAULT_MINUTES = 2;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MOST_TRIPLES = 5000;
/** How many candidates a run scores in all, by default: from vectors, or by reading each triple as KG-BERT does. */
const SCORES = { vectors: 1e9, triples: 6000 };
/** With fewer triples, an interval is too wide to tell anything. */
const LEAST_TRIPLES = 20;

/** Adds the map and the ranking, or notes on why not. */
async function measure(opened: LinkRun, report: RunReport, options: ReportOptions): Promise<void> {
  const { graph, readsTriples } = opened;
  const entityCount = graph.entities.ids.length;
  const heldOut = (graph.triples.test.length || graph.triples.valid.length) / 3;
  const affordable = Math.floor(SCORES[readsTriples ? 'triples' : 'vectors'] / 2 / entityCount);
  const sample = options.sample ?? Math.min(MOST_TRIPLES, affordable);
  const ranks = heldOut > 0 && (options.sample !== undefined || sample >= Math.min(heldOut, LEAST_TRIPLES));
  if (!ranks)
    report.notes.push(
      heldOut > 0
        ? 'Ranking every entity would be slow, so it was left out. --sample N ranks N triples all the same.'
        : 'Its graph has no held-out triples to rank.',
    );
  if (!ranks && readsTriples) return;

  const { maxMinutes = options.sample ? Infinity : DEFAULT_MINUTES, reporter } = options;
  const timeUp = AbortSignal.timeout(Math.min(LONGEST_TIMER_MS, Math.ceil(60_000 * maxMinutes)));
  const control = { reporter, signal: AbortSignal.any([timeUp, options.signal ?? timeUp]) };
  const neighbors = countNeighbors(graph.triples.train, entityCount);
  try {
    await withDevice(options, async (device) => {
      const { vectorsOf, scorersFor } = await opened.load(device);
      if (vectorsOf && entityCount >= LEAST_POINTS)
        report.map = await mapEntities(graph, neighbors, (entities) => vectorsOf(entities, control));
      if (!ranks) return;
      const { links } = await scorersFor(graph, control);
      report.ranking = await rankHeldOut(links!, graph, neighbors, { sample, ...control });
    });
  } catch (error) {
    if (!timeUp.aborted || !(error instanceof KgError && error.code === 'KG_INTERRUPTED')) throw error;
    report.notes.push(`Measuring it took over ${maxMinutes} min, and was stopped. --max-minutes allows more.`);
  }
}

/** A run of any kind has its curves. One that learned to rank links is measured too. */
export async function summarizeRun(folder: string, options: ReportOptions): Promise<RunReport> {
  const run = await Run.open(folder);
  const report = await readHistory(run);
  if (report.best && learnedLinks(run) && taskOf(run) === 'link') {
    // One run that cannot be loaded, as when it was stopped before its encoder was written, spoils no other's part.
    await LinkRun.open(folder)
      .then((opened) => measure(opened, report, options))
      .catch((error) => {
        if (report.finished !== false || !(error instanceof KgError && error.code === 'KG_NOT_FOUND')) throw error;
        report.notes.push(error.message);
      });
  }
  for (const note of report.notes) options.reporter?.message(`${folder}: ${note}`);
  return report;
}
