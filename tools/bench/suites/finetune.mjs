// Fine-tuning on book_review beside transformers, which pads each batch to its longest text. Both clocks start at the
// first step, so ours includes compiling, and neither includes tokenizing.
import { join } from 'node:path';
import { finetunePeer, MULTILINGUAL } from '../finetune-jobs.mjs';
import { callInNewProcess } from '../measure.mjs';

const BATCH_SIZE = 32;
const STEPS = { usual: 10, full: 60 };

export default async function run({ dataDir, scratch, full }) {
  const texts = BATCH_SIZE * STEPS[full ? 'full' : 'usual'];
  const [train, valid] = ['train', 'dev'].map((split) => join(dataDir, `book_review/${split}.tsv.gz`));
  const options = { task: 'classify', encoder: MULTILINGUAL, train, valid, out: join(scratch, 'run') };
  const budget = { batchSize: BATCH_SIZE, limit: texts, validLimit: 4, epochs: 1 };
  const { result } = callInNewProcess('finetune', { ...options, ...budget }, { withResult: true });
  const rows = [];
  for (const precision of ['float32', 'bfloat16']) {
    const { trainSeconds } = await finetunePeer(options, result.settings, scratch, {
      bfloat16: precision === 'bfloat16',
    });
    // The peer declines bfloat16 on a processor that would only emulate it.
    if (trainSeconds === undefined) continue;
    rows.push({
      work: `Multilingual MiniLM, ${texts} book reviews in batches of ${BATCH_SIZE}`,
      unit: 'texts/s',
      ours: texts / result.trainSeconds,
      peer: texts / trainSeconds,
      peerName: `transformers ${precision}, padded per batch`,
    });
  }
  return rows;
}
