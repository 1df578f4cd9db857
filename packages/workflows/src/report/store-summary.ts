import { countNeighbors, longTailThreshold, type RankedEntity } from 'keplm/core';
import type { StoreReport } from 'keplm/report';
import { auditSnapshot } from 'keplm/store';
import { withStore } from '../open-store';
import { namedAt } from '../resolve-names';
import { findingsOf } from './findings';
import { highest, sampleOf } from './sampling';

const ROWS = 15;
const TAIL_SAMPLE = 6;

/** 0, 1, 2, 3-4, 5-8 and so on, from the first that has an entity, with a further cut after `threshold`. */
function degreeBins(counts: Int32Array, most: number, threshold: number): StoreReport['degrees'] {
  const entities = new Uint32Array(most + 1);
  for (let entity = 0; entity < counts.length; entity++) entities[counts[entity]]++;
  const bins: StoreReport['degrees'] = [];
  for (let from = 0, to; from <= most; from = to + 1) {
    to = Math.min(most, 2 ** Math.ceil(Math.log2(from)), from <= threshold ? threshold : Infinity);
    const size = entities.subarray(from, to + 1).reduce((sum, each) => sum + each);
    if (size > 0 || bins.length > 0) bins.push({ from, to, entities: size });
  }
  return bins;
}

export async function summarizeStore(store: string): Promise<StoreReport> {
  const [stats, graph] = await withStore(
    store,
    {},
    async (opened) => [await opened.stats(), await opened.snapshot()] as const,
  );
  const counts = countNeighbors(graph.triples.train, stats.entities);
  const maxNeighbors = longTailThreshold(counts);
  const degrees = degreeBins(counts, stats.degrees.max, maxNeighbors);
  const ranked = (entity: number): RankedEntity => ({ ...namedAt(graph.entities, entity), neighbors: counts[entity] });
  const facts = new Int32Array(stats.relations);
  for (const rows of Object.values(graph.triples)) for (let at = 1; at < rows.length; at += 3) facts[rows[at]]++;
  return {
    store,
    stats,
    degrees,
    longTail: {
      maxNeighbors,
      entities: degrees.reduce((sum, { to, entities }) => sum + (to <= maxNeighbors ? entities : 0), 0),
      sample: sampleOf(counts.length, TAIL_SAMPLE, (entity) => counts[entity] <= maxNeighbors).map(ranked),
    },
    hubs: highest(counts, ROWS).map(ranked),
    relations: highest(facts, ROWS).map((at) => ({ ...namedAt(graph.relations, at), facts: facts[at] })),
    findings: findingsOf(await auditSnapshot(graph, stats.repeatedRows), graph.relations),
  };
}
