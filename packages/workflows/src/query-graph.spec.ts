import { packTriples } from 'keplm/core';
import { kg, kgJson, scratchFolder } from 'keplm/testing';
import {
  countNeighbors,
  describeEntity,
  findTriples,
  listNeighbors,
  listRelations,
  loadGraph,
  longTail,
} from './index';
import { withStore } from './open-store';

const store = scratchFolder();
const rows = (...lines) =>
  lines.map((line) => line.split(' ')).map(([head, relation, tail]) => ({ head, relation, tail }));

async function* batches() {
  yield packTriples(rows('Q1 P1 Q2', 'Q3 P1 Q2', 'Q2 P2 Q4', 'Q1 P3 Q1', '-dash P1 Q5'));
  yield packTriples(rows('Q1 P2 Q4'), 'test');
  yield packTriples(rows('Q3 P2 Q4'), 'test', 'negative');
  yield packTriples(rows('Q1 born 1867', 'Q1 nickname Poland', '北京大学 简称 北大'), 'train', 'literal');
  const entities = [
    { id: 'Q1', name: 'Marie Curie', aliases: ['居里夫人'], description: 'physicist', types: ['Q9'] },
    { id: 'Q2', name: 'Warsaw', description: 'capital' },
    { id: 'Q4', name: 'Poland' },
    { id: 'Q5', name: 'Warsaw', description: 'town in \x1b[31mIndiana' },
    { id: 'Q9', name: 'human' },
  ];
  yield { kind: 'text', of: 'entity', texts: entities };
  yield { kind: 'text', of: 'relation', texts: [{ id: 'P1', name: 'place of birth' }] };
}

beforeAll(() => withStore(store, { create: true }, (opened) => opened.import(batches())));

it('takes a name or an alias, loosely spelt, wherever it takes an id', async () => {
  const counts = await countNeighbors({ store, entities: ['Q1', 'marie_curie', '居里夫人'], hops: 2 });
  expect(counts).toEqual(Array(3).fill({ id: 'Q1', count: 3 }));
  expect(await longTail({ store, type: 'Human', relation: 'place of birth' })).toEqual([
    { id: 'Q1', name: 'Marie Curie', neighbors: 1 },
  ]);
});

it('lists the meanings of a shared name, and suggests for an unknown one', async () => {
  await expect(describeEntity({ store, entity: 'Warsaw' })).rejects.toThrow(/names 2 entities.*Q2 \(capital\), Q5/);
  await expect(describeEntity({ store, entity: 'Mary Curie' })).rejects.toThrow('Did you mean "Marie Curie"?');
  await expect(longTail({ store, relation: 'place of brith' })).rejects.toThrow('Did you mean "place of birth"?');
  await expect(longTail({ store, type: 'humen' })).rejects.toThrow('Did you mean "human"?');
});

it('shows a subject that has only literals, but keeps it from models', async () => {
  const card = await describeEntity({ store, entity: '北京大学' });
  expect(card).toMatchObject({ literals: [{ relation: '简称', value: '北大' }], neighbors: { both: 0 } });
  expect([...(await loadGraph({ store })).entities.ids]).toEqual(['Q1', 'Q2', 'Q3', 'Q4', '-dash', 'Q5']);
});

it('pages neighbours across both directions', async () => {
  const page = async (options) => {
    const { neighbors, more } = await listNeighbors({ store, entity: 'Q2', ...options });
    return [...neighbors.map(({ direction, name }) => `${direction} ${name}`), more];
  };
  expect(await page({ limit: 1 })).toEqual(['out Poland', true]);
  expect(await page({ limit: 2, offset: 1 })).toEqual(['in Marie Curie', 'in Q3', false]);
  expect(await page({ direction: 'out', relation: 'P1' })).toEqual([false]);
});

it('reads a tail as a value and as a name, and gives false triples only when asked', async () => {
  const found = async (pattern) =>
    (await findTriples({ store, ...pattern })).triples.map((t) => `${t.head} ${t.relation}`);
  expect(await found({ tail: '1867' })).toEqual(['Q1 born']);
  expect(await found({ tail: 'Poland' })).toEqual(['Q2 P2', 'Q1 P2', 'Q1 nickname']);
  expect(await found({ tail: 'Poland', role: 'negative' })).toEqual(['Q3 P2']);
});

it('lists relations by use', async () => {
  expect((await listRelations({ store })).slice(0, 2)).toEqual([
    { id: 'P1', name: 'place of birth', facts: 3 },
    { id: 'P2', name: 'P2', facts: 2 },
  ]);
});

it.each([{ percentile: 101 }, { limit: -1 }, { maxNeighbors: NaN }])('refuses the bound %o', async (bound) => {
  await expect(longTail({ store, ...bound })).rejects.toMatchObject({ code: 'KG_USAGE' });
});

describe('kg query', () => {
  const query = (command, ...args) => ['query', command, '--store', store, ...args];

  it('prints the documented JSON', () => {
    expect(kgJson(query('stats'))).toMatchObject({
      entities: 6,
      relations: 3,
      triples: { train: 5, valid: 0, test: 1 },
    });
    expect(kgJson(query('neighbor-count', '--direction', 'in', '--', 'Q2', '-dash'))).toEqual([
      { id: 'Q2', count: 2 },
      { id: '-dash', count: 0 },
    ]);
    expect(kgJson(query('long-tail', '--max-neighbors', 1, '--limit', 2))).toEqual([
      { id: 'Q1', name: 'Marie Curie', neighbors: 1 },
      { id: 'Q3', name: 'Q3', neighbors: 1 },
    ]);
    expect(kgJson(query('search', '居里'))).toMatchObject([{ id: 'Q1', matched: '居里夫人' }]);
  });

  it('shows a control character in a description as an escape', () => {
    expect(kg(query('entity', 'Q5')).stdout).toContain('town in \\u001b[31mIndiana');
  });

  it('gives one line and exit 1 for an unknown entity', () => {
    const stderr = 'kg: Unknown entity "Polad". Did you mean "Poland"?\n';
    expect(kg(query('neighbors', 'Polad'))).toMatchObject({ status: 1, stdout: '', stderr });
  });
});
