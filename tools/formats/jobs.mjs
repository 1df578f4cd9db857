// A tiny run of every kind, and a question that each answers. Paths are relative to the fixture's folder.
import keplm from '../../dist/workflows.js';

const [store, encoder, corpus] = ['store', 'encoder', 'text.txt'];
const queries = [{ head: 'Titan', relation: 'orbits' }];
const text = { encoder, corpus, store, maxLength: 24 };

const links = async (run) => {
  const [{ candidates }] = await keplm.predictLinks({ run, queries, top: 2, threads: 1 });
  return candidates;
};
const vector = async (run) => Array.from((await keplm.embedTexts({ encoder: run, texts: ['Titan'], threads: 1 }))[0]);
const embeddings = (own) => ({ call: 'trainEmbeddings', options: { store, dim: 4, ...own }, ask: links });
const pretrain = (method, own, ask = vector) => ({ call: 'pretrain', options: { method, ...own }, ask });
const finetune = (task, data, own, inputs) => ({
  call: 'finetune',
  options: { task, encoder, train: data, valid: data, maxLength: 24, ...own },
  ask: async (run) => (await keplm.predictTask({ run, data, threads: 1, ...inputs })).predictions[0],
});

/** In order, since some start from others. */
export const RUNS = {
  embeddings: embeddings({ model: 'complex' }),
  partitioned: embeddings({ model: 'complex', partitions: 2 }),
  kepler: pretrain('kepler', { encoder, store, maxLength: 24, batchTokens: 96 }, links),
  contrastive: pretrain('contrastive', { encoder, store, maxLength: 24, batchTokens: 96 }, links),
  'kg-bert': pretrain('kg-bert', { encoder, store, maxLength: 16 }, links),
  mlm: pretrain('mlm', { encoder, corpus, maxLength: 24 }),
  dkplm: pretrain('dkplm', text),
  luke: pretrain('luke', text),
  erica: pretrain('erica', text),
  cofee: pretrain('cofee', text),
  kgplm: pretrain('kgplm', text),
  spe: pretrain('spe', { encoder, corpus, maxLength: 24 }),
  'entity-bert': pretrain('entity-bert', { encoder, corpus, maxLength: 24, minCount: 2 }),
  adapter: pretrain(
    'k-adapter',
    { encoder, corpus: 'facts.json', maxLength: 24, knowledge: 'factual' },
    async () => null,
  ),
  classify: finetune('classify', 'labels.tsv'),
  'with-adapter': finetune('classify', 'labels.tsv', { backbone: { kind: 'adapters', adapters: ['adapter'] } }),
  'with-k-bert': finetune('classify', 'labels.tsv', { backbone: { kind: 'k-bert', store } }, { store }),
  'with-luke': finetune('tag', 'tags.conll', { encoder: 'luke', head: 'span' }),
  'with-cofee': finetune('tag', 'tags.conll', { encoder: 'cofee', head: 'mrc' }),
  'with-entity-bert': finetune('tag', 'tags.conll', { encoder: 'entity-bert' }),
  'with-spe': finetune('joint', 'facts.json', { encoder: 'spe' }),
  'doc-relation': finetune('doc-relation', 'facts.json'),
};

export const train = (out, budget) =>
  keplm[RUNS[out].call]({ ...RUNS[out].options, batchSize: 4, threads: 1, out, ...budget });

export async function answersOf(runs) {
  const answers = { store: await keplm.describeEntity({ store, entity: 'Titan' }) };
  for (const run of runs) answers[run] = await RUNS[run].ask(run);
  return answers;
}
