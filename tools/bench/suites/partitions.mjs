// What partitions cost in quality: ComplEx on CoDEx-M, on four ranks and on one. It needs Debian's openmpi-bin.
// Nothing is timed, so the ranks may outnumber the cores.
import { join } from 'node:path';
import keplm from 'keplm/workflows';
import { callOnRanks } from '../ranks.mjs';

const STEP = 1000;

export default async function run({ dataDir, scratch }) {
  const [store, out] = ['codex-m', 'run'].map((name) => join(scratch, name));
  await keplm.importGraph({ paths: [join(dataDir, 'codex/codex-m')], store });
  const settings = { model: 'complex', store, out, overwrite: true, dim: 128, epochs: 8, validateEvery: 8 };
  return [[1], [4, 8]].flatMap(([count, partitions]) => {
    const { validation } = callOnRanks(count, 'trainEmbeddings', { ...settings, partitions, batchSize: STEP / count });
    const work = `ranks ${count}, partitions ${partitions ?? 'none'}`;
    return [
      { work, unit: 'validation MRR', ours: validation.mrr },
      { work, unit: 'test MRR', ours: callOnRanks(1, 'evaluateRun', { run: out }).mrr },
    ];
  });
}
