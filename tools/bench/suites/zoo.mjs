// Six trainers beside our own masked LM, on the same Re-DocRED documents, in processor time on one thread. The unit is
// a token of the text, however often a method encodes it. Compiling is on every clock.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readDocuments } from '../../../dist/corpus.js';
import { loadEncoder } from '../../../dist/encoder.js';
import { ENGLISH } from '../finetune-jobs.mjs';
import { importInNewProcess } from '../measure.mjs';

const DOCUMENTS = { usual: 40, full: 400 };
const JOB = new URL('../pretrain-job.mjs', import.meta.url).href;
/** Masked LM and ERICA have examples twice as long, and all should take as many steps. */
const METHODS = {
  'masked LM': { method: 'mlm', batchSize: 8 },
  LUKE: { method: 'luke' },
  ERICA: { method: 'erica', batchSize: 8 },
  'Entity-BERT': { method: 'entity-bert', minCount: 2 },
  KgPLM: { method: 'kgplm' },
  SPE: { method: 'spe' },
  'CoFEE, an epoch of each stage with three types': { method: 'cofee', epochs: 3, maxTypes: 3 },
};

export default async function run({ dataDir, scratch, full }) {
  const documents = [];
  for await (const document of readDocuments(join(dataDir, 're-docred/dev_revised.json.gz'))) documents.push(document);
  const chosen = documents.slice(0, DOCUMENTS[full ? 'full' : 'usual']);
  const [corpus, valid, job] = ['corpus.jsonl', 'valid.jsonl', 'job.json'].map((name) => join(scratch, name));
  writeFileSync(corpus, chosen.map((document) => JSON.stringify(document)).join('\n'));
  writeFileSync(valid, JSON.stringify(documents.at(-1)));
  const { tokenizer } = await loadEncoder(ENGLISH);
  const texts = chosen.map(({ text }) => text);
  const tokens = (await tokenizer.encode(texts, 4096)).reduce((sum, { ids }) => sum + ids.length - 2, 0);

  const shared = { encoder: ENGLISH, corpus, valid, epochs: 1, threads: 1, validateEvery: 100, checkpointEvery: 1e6 };
  const [[, peer], ...rates] = Object.entries(METHODS).map(([work, own]) => {
    const options = { ...shared, batchSize: 16, ...own, out: join(scratch, own.method) };
    writeFileSync(job, JSON.stringify(options));
    return [work, (tokens * options.epochs) / importInNewProcess(JOB, 'timeSteps', job).cpuSeconds];
  });
  return rates.map(([work, ours]) => ({ work, unit: 'tokens/CPU s', ours, peer, peerName: 'our masked LM' }));
}
