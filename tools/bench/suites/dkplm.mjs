// DKPLM beside our own masked LM: one epoch over the same FewRel sentences, in processor time on one thread, for each
// token that the encoder reads. Semantic importance is off, since it is detection. Compiling is on both clocks.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readDocuments } from '../../../dist/corpus.js';
import { ENGLISH } from '../finetune-jobs.mjs';
import { importInNewProcess, kg } from '../measure.mjs';

const BATCH_SIZE = 32;
const STEPS = { usual: 12, full: 100 };
const JOB = new URL('../pretrain-job.mjs', import.meta.url).href;

export default async function run({ dataDir, scratch, full }) {
  const [store, facts] = [join(scratch, 'store'), join(scratch, 'facts')];
  const fewRel = join(dataDir, 'fewrel/val_wiki.json.gz');
  kg('link', fewRel, '--facts', facts);
  kg('import', facts, '--store', store);
  kg('import', join(dataDir, 'wiki27k'), '--store', store);
  const all = [];
  for await (const document of readDocuments(fewRel)) all.push(JSON.stringify(document));
  const count = BATCH_SIZE * STEPS[full ? 'full' : 'usual'];
  const [corpus, valid, job] = ['corpus.jsonl', 'valid.jsonl', 'job.json'].map((name) => join(scratch, name));
  // The file is in order of relation.
  writeFileSync(
    corpus,
    Array.from({ length: count }, (_, at) => all[Math.floor((at * all.length) / count)]).join('\n'),
  );
  writeFileSync(valid, all[1]);

  const shared = { encoder: ENGLISH, corpus, valid, epochs: 1, batchSize: BATCH_SIZE, threads: 1 };
  const [dkplm, mlm] = [{ method: 'dkplm', store, importanceLayers: 0 }, { method: 'mlm' }].map((own) => {
    const quiet = { validateEvery: 2, checkpointEvery: 1e6 };
    writeFileSync(job, JSON.stringify({ ...shared, ...quiet, ...own, out: join(scratch, own.method) }));
    return importInNewProcess(JOB, 'timeSteps', job);
  });
  const { text, knowledge } = dkplm.encodedTokens;
  return [
    {
      work: `MiniLM, ${text} tokens of text and ${knowledge} of names and descriptions`,
      unit: 'CPU ms/token',
      ours: (1000 * dkplm.cpuSeconds) / (text + knowledge),
      peer: (1000 * mlm.cpuSeconds) / text,
      peerName: 'our masked LM',
      lowerIsBetter: true,
    },
  ];
}
