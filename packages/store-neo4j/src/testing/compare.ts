import { fingerprintGraph } from 'keplm/core';

/** All that can be read from a store, in the order in which it comes. */
export async function contentsOf(store) {
  const collect = async (pages) => {
    const all = [];
    for await (const page of pages) all.push(...page.map((row) => JSON.stringify(row, Object.keys(row).sort())));
    return all;
  };
  return {
    stats: await store.stats(),
    fingerprint: fingerprintGraph(await store.snapshot()),
    triples: await collect(store.triples()),
    entities: await collect(store.texts('entity')),
    relations: await collect(store.texts('relation')),
    counts: await store.longTail({ percentile: 100 }),
  };
}

/** Distinct facts among 1,500 entities, as lines of TSV. Over 10,000 of them take two transactions. */
export const manyFacts = (count) =>
  Array.from({ length: count }, (_, i) => `e${i % 1500}\tr${Math.floor(i / 1500)}\te${(i * i) % 1499}\n`).join('');
