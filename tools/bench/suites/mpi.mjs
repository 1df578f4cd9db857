// Two ranks of one thread against one. It needs Debian's openmpi-bin and two idle cores.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { generateGraph } from '../../generate-graph.mjs';
import { readLog } from '../embedding-jobs.mjs';
import { callOnRanks } from '../ranks.mjs';

/** KEPLER's step, in tokens of graph text: what two ranks take by default. */
const STEP_TOKENS = 3072;

const sent = (work, { summedBytes, summingSeconds }) => [
  { work: `${work}: summed in a step`, unit: 'MB', ours: summedBytes / 1e6 },
  { work: `${work}: summing, with the wait for the other rank`, unit: 'ms a step', ours: 1000 * summingSeconds },
];

function* kepler(job, full) {
  const options = { ...job, method: 'kepler', batchTokens: STEP_TOKENS, warmUp: 2, stopAfter: 6 };
  const encoder = 'sentence-transformers/all-MiniLM-L6-v2';
  const [one, two] = [1, 2].map((count) => callOnRanks(count, 'pretrain', { ...options, encoder }));
  const work = 'KEPLER, MiniLM';
  yield { work, unit: 's a step', ours: two.seconds, peer: one.seconds, peerName: 'one rank', lowerIsBetter: true };
  yield* sent(work, two);
  if (!full) return;
  const base = callOnRanks(2, 'pretrain', {
    ...options,
    encoder: 'google-bert/bert-base-cased',
    warmUp: 1,
    stopAfter: 3,
  });
  yield { work: 'KEPLER, BERT-base', unit: 's a step', ours: base.seconds };
  const { examples, step } = readLog(job.out).at(-1);
  yield { work: 'KEPLER, BERT-base', unit: 'queries a step', ours: examples / step };
  yield* sent('KEPLER, BERT-base', base);
}

function* embeddings(job, fb15k) {
  const train = (count, options) => {
    const step = callOnRanks(count, 'trainEmbeddings', { ...job, model: 'complex', ...options });
    return { ...step, rate: (count * options.batchSize) / step.seconds };
  };
  const row = (work, two, one, peerName = 'one rank') => ({
    work,
    unit: 'queries/s',
    ours: two.rate,
    peer: one.rate,
    peerName,
  });
  const sampled = { dim: 128, negatives: 1000, optimizer: 'row-adagrad', batchSize: 1000, warmUp: 50, stopAfter: 350 };
  const dense = { store: fb15k, dim: 256, negatives: 'all', batchSize: 1000, warmUp: 4, stopAfter: 24 };
  const [whole, partitioned] = [train(1, sampled), train(2, { ...sampled, partitions: 4 })];
  const doubled = train(1, { ...sampled, batchSize: 2000, stopAfter: 200 });
  yield row('ComplEx, 4 partitions', partitioned, doubled, 'one rank at twice the batch');
  for (const [work, two, one] of [
    ['ComplEx, 4 partitions', partitioned, whole],
    ['ComplEx, no partitions', train(2, { ...sampled, stopAfter: 200 }), whole],
    ['ComplEx, 1-vs-all on FB15k-237', train(2, dense), train(1, dense)],
  ])
    yield* [row(work, two, one), ...sent(work, two)];
}

export default async function run({ dataDir, scratch, full }) {
  const [store, fb15k] = ['generated', 'fb15k-237'].map((name) => join(scratch, name));
  const { paths } = generateGraph({ out: join(scratch, 'files'), scale: 0.02 });
  await keplm.importGraph({ paths: [paths.train, paths.valid], text: [paths.text], store });
  await keplm.importGraph({ paths: [join(dataDir, 'fb15k-237')], store: fb15k });
  const job = { store, out: join(scratch, 'run'), overwrite: true, epochs: 100, validateEvery: 100 };
  return [...kepler(job, full), ...embeddings(job, fb15k)];
}
