import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { kg, scratchFile, scratchFolder } from 'keplm/testing';
import {
  evaluateClassification,
  evaluateRun,
  importGraph,
  initEncoder,
  judgeTriples,
  predictLinks,
  pretrain,
  trainEmbeddings,
} from 'keplm/workflows';

const at = join.bind(null, scratchFolder());
const [complex, kepler, kgBert] = ['complex', 'kepler', 'kg-bert'].map((name) => at(name));
const threads = 1;
const WORDS = 'red blue green gold pink grey teal tan'.split(' ');
const description = (entity) => `${WORDS[entity % 8]} thing number ${entity}`;

/** A ring of 12 entities, whose ids begin with `prefix`. */
async function ringStore(prefix) {
  const lines = (line) => Array.from({ length: 12 }, (_, entity) => line(entity));
  const links = (relation, step) =>
    lines((entity) => `${prefix}${entity}\t${relation}\t${prefix}${(entity + step) % 12}\n`);
  const splits = {
    train: [...links('next', 1), ...links('skips', 2).slice(6)],
    valid: links('skips', 2).slice(0, 3),
    test: links('skips', 2).slice(3, 6),
  };
  const paths = Object.entries(splits).map(([split, rows]) => scratchFile(`${split}.tsv`, rows.join('')));
  const text = scratchFile('text.tsv', lines((entity) => `${prefix}${entity}\t${description(entity)}\n`).join(''));
  await importGraph({ paths, text: [text], store: at(prefix) });
  return at(prefix);
}

beforeAll(async () => {
  const [store, encoder] = [await ringStore('a'), at('encoder')];
  await initEncoder({ out: encoder, store, layers: 1, hidden: 16 });
  await trainEmbeddings({ model: 'complex', store, out: complex, dim: 8, steps: 3, threads });
  await pretrain({ method: 'kepler', encoder, store, out: kepler, steps: 1, mlmShare: 0, threads });
  await pretrain({ method: 'kg-bert', encoder, store, out: kgBert, steps: 1, threads });
});

it('labels a re-ranking of combined runs, and says where the weights were fitted', () => {
  const { stdout } = kg([
    'eval',
    kgBert,
    '--rerank',
    complex,
    '--rerank',
    kepler,
    '--top',
    3,
    '--split',
    'valid',
    '--threads',
    1,
  ]);
  expect(stdout).toMatch(/^Re-ranked: only the top 3 .*valid, re-ranked.*kepler alone.*MRR of .*complex.*optimistic/s);
});

it('ranks with KG-BERT as it re-ranks every entity, and keeps the ranks', async () => {
  const full = await evaluateRun({ run: kgBert, threads });
  expect(await evaluateRun({ run: kgBert, rerank: complex, top: 12, threads })).toMatchObject({
    mr: full.mr,
    reranked: { run: complex, top: 12 },
  });
  expect(readdirSync(join(kgBert, 'cache')).length).toBeGreaterThanOrEqual(2);
  expect(await evaluateClassification({ run: kgBert, threads })).toMatchObject({
    positives: 3,
    negatives: 3,
    protocol: { negatives: 'sampled' },
  });
});

it('scores a graph of other entities by their texts, and refuses to with embeddings', async () => {
  const graphStore = await ringStore('b');
  const { mr } = await evaluateRun({ run: kepler, threads });
  expect(await evaluateRun({ run: kepler, graphStore, threads })).toMatchObject({
    mr,
    candidates: 12,
    protocol: { setting: 'inductive', graph: { sharedEntities: 0 } },
  });
  await expect(evaluateRun({ run: complex, graphStore })).rejects.toThrow('its own entities only');
});

it('takes a description for an entity', async () => {
  const text = { text: description(4) };
  const [byId, byText] = await judgeTriples({
    run: kgBert,
    triples: ['a4', text].map((head) => ({ head, relation: 'next', tail: 'a5' })),
    threads,
  });
  expect([byId.known, byText.known]).toEqual([true, false]);
  expect(byText.score).toBeCloseTo(byId.score, 6);

  // Embeddings have nothing to say of it, so text alone orders candidates that have equally many neighbours.
  const order = async (run) =>
    (await predictLinks({ run, queries: [{ head: text, relation: 'next' }], top: 99, threads }))[0];
  const [alone, together] = [await order(kepler), await order([complex, kepler])];
  expect(together.candidates).toHaveLength(12);
  const alike = ({ candidates }) => candidates.map(({ id }) => id).filter((id) => Number(id.slice(1)) >= 8);
  expect(alike(together)).toEqual(alike(alone));
  expect(together.ensemble.map(({ run }) => run)).toEqual([complex, kepler]);
  await expect(order(complex)).rejects.toThrow('cannot read a description');
});
