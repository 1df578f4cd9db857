// Fine-tuning a LUKE of MiniLM's size beside transformers' LUKE heads, on the same tokens and entities. Both have one
// thread and are measured by CPU time from the first step, so ours includes compiling and packing.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import keplm from 'keplm';
import core from 'keplm/core';
import tasks from 'keplm/tasks';
import zoo from 'keplm/zoo';
import { ENGLISH } from '../finetune-jobs.mjs';
import { trainingCpuSeconds } from '../measure.mjs';
import { runPeer } from '../peer.mjs';

const WORK = [
  { name: 'Open Entity', task: 'type', file: 'open-entity/train.json.gz', batchSize: 16, steps: 18 },
  { name: 'SemEval', task: 'relation', file: 'semeval2010-task8/TRAIN_FILE.TXT.gz', batchSize: 32, steps: 12 },
  { name: 'WNUT-17', task: 'tag', head: 'span', file: 'wnut17/wnut17train.conll.gz', batchSize: 8, steps: 8 },
];
const FULL_FACTOR = 4;
const ORDERS = { shuffled: 'padded per batch', byLength: 'batches grouped by length' };

/** Speed does not depend on the weights' values, so the entities' side is left untrained. */
async function writeLuke(folder) {
  const config = { vocabulary: zoo.EntityVocabulary.BARE, entityWidth: 256, entityAware: true };
  const luke = new zoo.Luke(await zoo.loadWords(ENGLISH), config);
  luke.startFromWords(new core.Random(0));
  await zoo.saveLuke(luke, folder);
  return new zoo.LukeBackbone(await zoo.loadLuke(folder));
}

/** For each training example of a run, its frames. */
async function examplesOf(file, settings, backbone) {
  const kind = tasks.taskKindOf(settings);
  const all = await tasks.readExamples(kind, file, { layout: {}, settings, labelled: true });
  const model = await tasks.TaskModel.create(kind, backbone, settings);
  const { items } = await model.prepare(tasks.splitExamples({ train: all }, settings).train);
  return items.map((own) =>
    own.map(({ sequences: [{ ids, entities }], data }) => ({
      ids: ids.slice(0, ids.length - entities.length),
      entities,
      labels: data.classes ?? data,
    })),
  );
}

export default async function run({ dataDir, scratch, full }) {
  const encoder = join(scratch, 'luke');
  const backbone = await writeLuke(encoder);
  const jobs = [];
  for (const { name, file, steps, ...asked } of WORK) {
    const train = join(dataDir, file);
    const limit = asked.batchSize * steps * (full ? FULL_FACTOR : 1);
    const options = {
      ...asked,
      encoder,
      train,
      limit,
      validLimit: 4,
      epochs: 1,
      validateEvery: 2,
      out: join(scratch, name),
    };
    const { settings, cpuSeconds } = await trainingCpuSeconds(keplm.finetune, options);
    jobs.push({ name, encoder, settings, cpuSeconds, examples: await examplesOf(train, settings, backbone) });
  }
  writeFileSync(join(scratch, 'jobs.json'), JSON.stringify(jobs));
  const peers = runPeer('luke.py', [join(scratch, 'jobs.json')]);
  return jobs.flatMap(({ name, settings, cpuSeconds, examples: { length } }, at) =>
    Object.entries(ORDERS).map(([order, words]) => ({
      work: `${name}, ${length} sentences in batches of ${settings.batchSize}`,
      unit: 'sentences/CPU s',
      ours: length / cpuSeconds,
      peer: length / peers[at][order],
      peerName: `transformers float32, ${words}`,
    })),
  );
}
