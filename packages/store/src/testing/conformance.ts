import fc from 'fast-check';
import { countNeighbors, degreeDistribution, DIRECTIONS, SPLITS } from 'keplm/core';
import { collect, stream, texts, triples } from './batches';
import { NaiveStore, plainSnapshot } from './naive-store';

// Few, so that they meet often; and alike, so that a store that trims, folds or cuts them short confuses them.
const IDS = ['Q1', 'Q10', 'q1', 'Q1\0', '__proto__', '"北京', 'elevenbytes', 'twelve bytes', 'twelve byteS', ' '];
const RELATIONS = ['P1', 'P10', 'Q1', '/a/long/relation'];
const WORDS = ['', 'Zürich', 'zurich', 'new_york', 'New York City', '北京大学', 'ΟΔΟΣ', 'a "b"\t\\', 'Q1'];
const QUERIES = ['zur', 'ＺÜRICH', 'new york', '北京', '京', 'οδοσ', '"b"\t', 'q1', 'e', 'absent'];

const [id, relation, word] = [IDS, RELATIONS, WORDS].map((values) => fc.constantFrom(...values));
const split = fc.constantFrom('train', ...SPLITS);
const role = fc.constantFrom('fact', 'fact', 'literal', 'negative');
const optional = (fields) => fc.record(fields, { requiredKeys: [] });
const words = fc.array(word, { maxLength: 3 });
const text = fc.record({ id, name: word, description: word, aliases: words, types: words }, { requiredKeys: ['id'] });
const batch = fc.oneof(
  { weight: 2, arbitrary: fc.tuple(fc.array(fc.tuple(id, relation, id)), split, role).map((args) => triples(...args)) },
  fc.tuple(fc.array(text), fc.constantFrom('entity', 'entity', 'relation')).map((args) => texts(...args)),
);
const imports = fc.array(fc.array(batch, { minLength: 1, maxLength: 5 }), { minLength: 1, maxLength: 3 });
const several = (arbitrary) => fc.array(arbitrary, { minLength: 12, maxLength: 12 });

const sorted = (rows) => rows.map((row) => JSON.stringify(row, Object.keys(row).sort())).sort();

/** Defines GraphStore. Each back end calls it from its own spec. */
export function describeGraphStore(name, openEmpty, numRuns = 20) {
  async function using(use) {
    const store = await openEmpty();
    await use(store).finally(() => store.close());
  }

  /** Makes the same random imports into the store and the model, and then has `check` compare them. */
  const agrees = (extra, check) => () =>
    fc.assert(
      fc.asyncProperty(imports, extra, (steps, drawn) =>
        using(async (store) => {
          const model = new NaiveStore();
          for (const batches of steps) expect(await store.import(stream(...batches))).toEqual(model.import(batches));
          await check(store, model, drawn, steps);
        }),
      ),
      { seed: 1, numRuns },
    );

  const contents = async (store) => ({
    stats: await store.stats(),
    triples: await collect(store.triples()),
    texts: await collect(store.texts('entity')),
    snapshot: plainSnapshot(await store.snapshot({ descriptions: true })),
  });

  describe(`${name} as a GraphStore`, () => {
    it(
      'matches the triples that the model does',
      agrees(several(optional({ head: id, relation, tail: id, split, role })), async (store, model, patterns) => {
        for (const pattern of [{}, ...patterns, ...IDS.flatMap((id) => [{ head: id }, { tail: id }])]) {
          expect(sorted(await collect(store.triples(pattern)))).toEqual(sorted(model.triples(pattern)));
        }
      }),
    );

    it(
      'merges, finds and searches text as the model does',
      agrees(fc.integer({ min: 1, max: 12 }), async (store, model, limit) => {
        for (const kind of ['entity', 'relation']) {
          expect(await collect(store.texts(kind))).toEqual([...model.known[kind].values()]);
          expect(await store.describe(kind, IDS)).toEqual(IDS.map((id) => model.known[kind].get(id)));
          for (const label of [...WORDS, ...QUERIES]) {
            expect(await store.findByLabel(kind, label)).toEqual(model.findByLabel(kind, label));
          }
        }
        for (const query of QUERIES) expect(await store.search(query, limit)).toEqual(model.search(query, limit));
      }),
    );

    const count = fc.integer({ min: 1, max: 4 });
    const reach = optional({ hops: count, direction: fc.constantFrom(...DIRECTIONS), cap: count });
    const percentile = fc.integer({ min: 1, max: 100 });
    const cut = optional({ maxNeighbors: fc.nat(4), percentile, type: word, relation, limit: count });
    it(
      'counts neighbours and lists the long tail as the model does',
      agrees(several(fc.tuple(reach, cut)), async (store, model, questions) => {
        for (const [options, tail] of questions) {
          for (const id of IDS) expect(await store.countNeighbors(id, options)).toBe(model.countNeighbors(id, options));
          expect(await store.longTail(tail)).toEqual(model.longTail(tail));
        }
      }),
    );

    it(
      "gives the model's snapshot, with figures that follow core's definition",
      agrees(fc.constant(null), async (store, model) => {
        const graph = await store.snapshot({ descriptions: true });
        expect(plainSnapshot(graph)).toEqual(model.snapshot());
        const entities = model.linked('entity').length;
        expect(await store.stats()).toMatchObject({
          entities,
          relations: model.linked('relation').length,
          unlinkedEntities: model.known.entity.size - entities,
          triples: Object.fromEntries(SPLITS.map((split) => [split, model.match({ split, role: 'fact' }).length])),
          literals: model.match({ role: 'literal' }).length,
          negatives: model.match({ role: 'negative' }).length,
          degrees: degreeDistribution(countNeighbors(graph.triples.train, entities)),
        });
      }),
    );

    it(
      'is changed neither by repeating an import nor by one that fails',
      agrees(fc.array(batch, { maxLength: 3 }), async (store, model, doomed, steps) => {
        const before = await contents(store);
        await expect(store.import(stream(...doomed, new Error('bad row')))).rejects.toThrow('bad row');
        expect(await contents(store)).toEqual(before);
        expect(await store.import(stream(...steps.at(-1)))).toMatchObject({ stored: 0 });
        expect(await contents(store)).toEqual(before);
      }),
    );

    it('stores nothing once asked to stop', () =>
      using(async (store) => {
        const stop = new AbortController();
        async function* batches() {
          yield triples(['a r b']);
          stop.abort();
        }
        await expect(store.import(batches(), { signal: stop.signal })).rejects.toMatchObject({
          code: 'KG_INTERRUPTED',
        });
        expect(await collect(store.triples())).toEqual([]);
      }));

    it('is done with a batch before it asks for the next', () =>
      using(async (store) => {
        async function* batches() {
          const reused = triples(['a r b']);
          yield reused;
          reused.bytes.write('csd');
          yield reused;
        }
        await store.import(batches());
        expect((await collect(store.triples())).map(({ head }) => head)).toEqual(['a', 'c']);
      }));

    it('keeps very long ids and descriptions whole', () =>
      using(async (store) => {
        const long = '名\u2028'.repeat(15_000);
        const entity = { id: long, name: `${long}!`, description: long.repeat(3) };
        await store.import(stream(triples([[long, long, `${long}2`]]), texts([{ id: 'x', description: 'y' }, entity])));
        expect(await store.describe('entity', [long])).toEqual([entity]);
        expect(await collect(store.triples({ tail: `${long}2` }))).toMatchObject([{ head: long, relation: long }]);
        const { entities } = await store.snapshot({ descriptions: true });
        expect([...entities.descriptions]).toEqual([entity.description, '']);
      }));

    it('holds a hub and more relations than fit in 16 bits', () =>
      using(async (store) => {
        const spokes = Array.from({ length: 70_000 }, (_, i) => `spoke${(i * 7919) % 35_000} r${i} hub`);
        const back = spokes.slice(0, 100).map((row) => row.split(' ').reverse());
        const counts = await store.import(stream(triples(spokes), triples([...back, ...back].reverse())));
        expect(counts).toEqual({ read: 70_200, stored: 70_100, duplicates: 100 });
        expect(await store.stats()).toMatchObject({
          entities: 35_001,
          relations: 70_000,
          repeatedRows: { train: 100 },
        });
        expect(await store.countNeighbors('hub')).toBe(35_000);
        expect(await store.countNeighbors('spoke34999', { hops: 2 })).toBe(35_000);
        expect(await collect(store.triples({ tail: 'hub' }))).toHaveLength(70_000);
        expect(await collect(store.triples({ head: 'hub', tail: 'spoke7919' }))).toMatchObject([{ relation: 'r1' }]);
        expect((await store.search('spoke3499', 3)).map(({ id }) => id)[0]).toBe('spoke3499');
      }));

    it('moves facts between splits, and does not let a repeated import put held-out ones back', () =>
      using(async (store) => {
        const source = triples(['a r b', 'b r c']);
        await store.import(stream(source));
        const splits = { train: Int32Array.of(0, 0, 1), valid: Int32Array.of(), test: Int32Array.of(1, 0, 2) };
        await store.replaceSplits(splits, { mode: 'inductive', seed: 7 });
        expect(await store.import(stream(source, triples(['a r d'])))).toEqual({ read: 3, stored: 1, duplicates: 2 });
        expect(await store.stats()).toMatchObject({ triples: { train: 2, valid: 0, test: 1 }, split: { seed: 7 } });
        expect(await store.countNeighbors('c')).toBe(0);
        expect(await collect(store.triples({ tail: 'c' }))).toMatchObject([{ head: 'b', split: 'test' }]);
      }));
  });
}
