// Two ranks of one thread against one, on steps of the same size. It needs Debian's mpich and two idle cores.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { generateGraph } from '../../generate-graph.mjs';
import { callOnRanks } from '../ranks.mjs';

const BATCH = 2000;

export default async function run({ dataDir, scratch, full }) {
  const [generated, fb15k] = ['generated', 'fb15k-237'].map((name) => join(scratch, name));
  const { paths } = generateGraph({ out: join(scratch, 'files'), scale: 0.02 });
  await keplm.importGraph({ paths: [paths.train, paths.valid], text: [paths.text], store: generated });
  await keplm.importGraph({ paths: [join(dataDir, 'fb15k-237')], store: fb15k });
  const job = { out: join(scratch, 'run'), overwrite: true, epochs: 100, validateEvery: 100 };
  const kepler = { ...job, method: 'kepler', store: generated, batchTokens: 3072 };

  const sent = (work, { summedBytes, summingSeconds }) => [
    { work: `${work}: summed in a step`, unit: 'MB', ours: summedBytes / 1e6 },
    { work: `${work}: summing, with the wait for the other rank`, unit: 'ms a step', ours: 1000 * summingSeconds },
  ];
  function compare(work, one, two) {
    const times = { unit: 'ms a step', ours: 1000 * two.seconds, peer: 1000 * one.seconds, lowerIsBetter: true };
    return [{ work, peerName: 'one rank', ...times }, ...sent(work, two)];
  }
  const embed = (count, options) =>
    callOnRanks(count, 'trainEmbeddings', { ...job, model: 'complex', batchSize: BATCH / count, ...options });

  const miniLm = { ...kepler, encoder: 'sentence-transformers/all-MiniLM-L6-v2', warmUp: 2, stopAfter: 7 };
  const large = { store: generated, dim: 128, negatives: 1000, optimizer: 'row-adagrad', warmUp: 50, stopAfter: 450 };
  const dense = { store: fb15k, dim: 256, negatives: 'all', warmUp: 4, stopAfter: 24 };
  const whole = embed(1, large);
  const rows = [
    ...compare('KEPLER, MiniLM', callOnRanks(1, 'pretrain', miniLm), callOnRanks(2, 'pretrain', miniLm)),
    ...compare('ComplEx, 4 partitions', whole, embed(2, { ...large, partitions: 4 })),
    ...compare('ComplEx, no partitions', whole, embed(2, large)),
    ...compare('ComplEx, 1-vs-all', embed(1, dense), embed(2, dense)),
  ];
  if (!full) return rows;
  const base = callOnRanks(2, 'pretrain', { ...kepler, encoder: 'bert-base-cased', warmUp: 1, stopAfter: 3 });
  return [
    ...rows,
    { work: 'KEPLER, BERT-base', unit: 'ms a step', ours: 1000 * base.seconds },
    ...sent('KEPLER, BERT-base', base),
  ];
}
