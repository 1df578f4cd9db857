import { foldLabel, matchRank, Random } from 'keplm/core';
import { scratchFolder } from 'keplm/testing';
import { collect, stream, texts, triples } from '../testing/batches';
import { openLevelStore } from './level-store';
import { BLOCK_TERMS, blockFilter, SEARCH_INDEX } from './search-index';

const LETTERS = [...'abcdeFGHéß北京大学 _"\\\t𠮷'];

it('searches many blocks as a scan does, after later names and later ids too', async () => {
  const random = new Random(5);
  const word = (most) =>
    Array.from({ length: 1 + random.below(most) }, () => LETTERS[random.below(LETTERS.length)]).join('');
  const id = (below) => `Q${random.below(below)}`;
  const links = (count, below) => triples(Array.from({ length: count }, () => [id(below), 'r', id(below / 10)]));
  const named = (count) =>
    texts(Array.from({ length: count }, () => ({ id: id(1500), name: word(7), aliases: [word(4), word(9)] })));
  const store = await openLevelStore(scratchFolder(), { create: true });
  for (const batches of [[links(2000, 1200), named(900)], [links(300, 1600)], [named(200)]]) {
    await store.import(stream(...batches));
    const all = [];
    for (const { id, name = id, aliases = [] } of await collect(store.texts('entity')))
      all.push({ id, labels: [id, name, ...aliases], neighbors: await store.countNeighbors(id) });
    for (let round = 0; round < 15; round++) {
      const [query, limit] = [round % 5 ? word(4) : id(1600).toLowerCase(), 1 + random.below(30)];
      const scanned = all
        .map((each) => ({ ...each, rank: Math.min(...each.labels.map((label) => matchRank(label, foldLabel(query)))) }))
        .filter(({ rank }) => rank < Infinity)
        .sort((a, b) => a.rank - b.rank || b.neighbors - a.neighbors);
      expect((await store.search(query, limit)).map(({ id }) => id)).toEqual(
        scanned.slice(0, limit).map(({ id }) => id),
      );
    }
  }
  await store.close();
});

it('rules out the blocks that lack a name', async () => {
  const store = await openLevelStore(scratchFolder(), { create: true });
  const entities = Array.from({ length: 100 * BLOCK_TERMS }, (_, at) => ({ id: `Q${at}`, name: `thing ${at}` }));
  entities[40 * BLOCK_TERMS + 7].name = 'Giant Panda';
  await store.import(stream(texts(entities)));
  const mayHold = blockFilter(store.graph.version.array(SEARCH_INDEX), 'nt pan');
  expect(Array.from({ length: 100 }, (_, block) => block).filter(mayHold)).toEqual([40]);
  await store.close();
});
