// Three epochs of the factual adapter on FewRel, beside the same model in PyTorch, which pads each batch to its longest
// text and runs the frozen encoder in every epoch. Both have one thread and are measured by CPU time, from the first
// step to the last. So ours includes tokenizing, compiling and filling the cache.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import keplm from 'keplm';
import corpus from 'keplm/corpus';
import zoo from 'keplm/zoo';
import { ENGLISH } from '../finetune-jobs.mjs';
import { trainingCpuSeconds } from '../measure.mjs';
import { runPeer } from '../peer.mjs';

const SENTENCES = { usual: 320, full: 2800 };
const EPOCHS = 3;

export default async function run({ dataDir, scratch, full }) {
  const count = SENTENCES[full ? 'full' : 'usual'];
  const all = [];
  for await (const document of corpus.readDocuments(join(dataDir, 'fewrel/val_wiki.json.gz'))) all.push(document);
  const documents = Array.from({ length: count }, (_, at) => all[Math.floor((at * all.length) / count)]);
  const [train, valid, job] = ['train.jsonl', 'valid.jsonl', 'job.json'].map((name) => join(scratch, name));
  writeFileSync(train, documents.map((document) => JSON.stringify(document)).join('\n'));
  writeFileSync(valid, JSON.stringify(all[1]));

  const { settings, cpuSeconds } = await trainingCpuSeconds(keplm.pretrain, {
    method: 'k-adapter',
    knowledge: 'factual',
    encoder: ENGLISH,
    corpus: train,
    valid,
    out: join(scratch, 'run'),
    epochs: EPOCHS,
    validateEvery: EPOCHS,
  });

  const examples = documents.flatMap(zoo.factualKnowledge.examples);
  writeFileSync(job, JSON.stringify({ encoder: ENGLISH, settings, examples }));
  return [
    {
      work: `Factual adapter on MiniLM, ${EPOCHS} epochs of ${count} FewRel sentences, one thread`,
      unit: 'sentences/CPU s',
      ours: (EPOCHS * count) / cpuSeconds,
      peer: (EPOCHS * count) / runPeer('k_adapter.py', [job]).cpuSeconds,
      peerName: 'PyTorch float32, padded per batch, recomputing its encoder',
    },
  ];
}
