// An epoch, a checkpoint and the test ranking on the generated graph: a tenth of Wikidata5M's size, or all with --full.
// KG_BENCH_STORE names a store that already holds that graph, which saves generating it.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { generateGraph } from '../../generate-graph.mjs';
import { prepare } from '../embedding-jobs.mjs';
import { callInNewProcess } from '../measure.mjs';

const SETTINGS = {
  model: 'complex',
  dim: 128,
  negatives: 1000,
  batchSize: 1000,
  optimizer: 'row-adagrad',
  relationWeight: 0,
  epochs: 1,
  validateEvery: 1,
};

async function generatedStore(scratch, scale) {
  const { paths } = generateGraph({ out: join(scratch, 'files'), scale });
  const store = join(scratch, 'generated');
  await keplm.importGraph({ paths: [paths.train, paths.valid, paths.test], store });
  return store;
}

export default async function run({ dataDir, scratch, full }) {
  const store = process.env.KG_BENCH_STORE ?? (await generatedStore(scratch, full ? 1 : 0.1));
  const out = join(scratch, 'run');
  const small = await keplm.trainEmbeddings({
    ...SETTINGS,
    store: (await prepare(dataDir, scratch, 'fb15k-237')).store,
    out: join(scratch, 'small'),
  });
  const training = callInNewProcess(
    'trainEmbeddings',
    { ...SETTINGS, store, out, checkpointEvery: 1e9 },
    { withResult: true },
  );
  const checkpoint = statSync(join(out, 'checkpoint.safetensors'));
  const ranking = callInNewProcess('evaluateRun', { run: out, sample: 5000 }, { withResult: true });
  const rate = ({ examples, trainSeconds }) => examples / trainSeconds;
  return [
    { work: 'an epoch', unit: 's', ours: training.result.trainSeconds },
    {
      work: 'its throughput',
      unit: 'queries/s',
      ours: rate(training.result),
      peerName: 'the same on FB15k-237',
      peer: rate(small),
    },
    { work: 'a checkpoint', unit: 's', ours: (checkpoint.ctimeMs - checkpoint.birthtimeMs) / 1000 },
    { work: 'the whole run, with loading and validation', unit: 's', ours: training.seconds },
    { work: 'its peak memory', unit: 'MB', ours: training.megabytes },
    {
      work: `ranking ${ranking.result.queries / 2} triples among ${ranking.result.candidates} entities`,
      unit: 's',
      ours: ranking.seconds,
    },
    { work: 'its peak memory', unit: 'MB', ours: ranking.megabytes },
    { work: 'its MRR', unit: '', ours: ranking.result.mrr },
  ];
}
