// What partitions cost in quality on CoDEx-M, and what they save in memory on a fifth of the generated graph.
// It needs Debian's openmpi-bin. Nothing is timed, so the ranks may outnumber the cores.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { generateGraph } from '../../generate-graph.mjs';
import { callOnRanks } from '../ranks.mjs';

const BATCH = 1000;
const nameOf = (count, partitions) => `${count} rank${count > 1 ? 's' : ''}, ${partitions ?? 'no'} partitions`;

async function quality(dataDir, scratch) {
  const [store, out] = ['codex-m', 'run'].map((name) => join(scratch, name));
  await keplm.importGraph({ paths: [join(dataDir, 'codex/codex-m')], store });
  const settings = { model: 'complex', store, out, overwrite: true, dim: 128, epochs: 8, validateEvery: 8 };
  return [[1], [4, 8]].map(([count, partitions]) => {
    callOnRanks(count, 'trainEmbeddings', { ...settings, partitions, batchSize: BATCH / count });
    const { mrr } = callOnRanks(1, 'evaluateRun', { run: out });
    return { work: `CoDEx-M, ${nameOf(count, partitions)}`, unit: 'test MRR', ours: mrr };
  });
}

async function memory(scratch) {
  const { paths } = generateGraph({ out: join(scratch, 'files'), scale: 0.2 });
  const [store, out] = ['generated', 'run'].map((name) => join(scratch, name));
  await keplm.importGraph({ paths: [paths.train], store });
  const settings = { model: 'complex', store, out, overwrite: true, dim: 512, optimizer: 'row-adagrad', steps: 100 };
  return [[1], [2, 4], [4, 8], [1, 32]].map(([count, partitions]) => {
    const { megabytes } = callOnRanks(count, 'trainEmbeddings', { ...settings, partitions });
    return { work: `a rank's peak memory, ${nameOf(count, partitions)}`, unit: 'MB', ours: megabytes };
  });
}

export default async ({ dataDir, scratch, full }) => [
  ...(await quality(dataDir, scratch)),
  ...(full ? await memory(scratch) : []),
];
