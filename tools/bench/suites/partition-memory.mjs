// A rank's peak memory over a short run with its validation and saving, on a fifth of the generated graph.
// It needs Debian's openmpi-bin, and 8 GB of disk.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { generateGraph } from '../../generate-graph.mjs';
import { callOnRanks } from '../ranks.mjs';

export default async function run({ scratch }) {
  const { paths } = generateGraph({ out: join(scratch, 'files'), scale: 0.2 });
  const [store, out] = ['generated', 'run'].map((name) => join(scratch, name));
  await keplm.importGraph({ paths: [paths.train, paths.valid], store });
  const settings = { model: 'complex', store, out, overwrite: true, dim: 512, optimizer: 'row-adagrad', steps: 30 };
  const ways = [[1], [2, { partitions: 4 }], [4, { partitions: 8 }], [1, { maxMemory: 0.8 }]];
  return ways.map(([count, way]) => {
    const result = callOnRanks(count, 'trainEmbeddings', { ...settings, ...way });
    const work = `ranks ${count}, partitions ${result.settings.partitions ?? 'none'}`;
    return { work, unit: 'MB', ours: result.megabytes };
  });
}
