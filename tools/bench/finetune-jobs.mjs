// What the fine-tuning benchmark and the check of quality share.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import tasks from 'keplm/tasks';
import { runPeer } from './peer.mjs';

export const ENGLISH = 'sentence-transformers/all-MiniLM-L6-v2';
export const MULTILINGUAL = 'sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2';

/** Gives transformers the examples and the settings of one of our runs. Returns its result, and `valid`. */
export async function finetunePeer({ encoder, train, valid, threads }, settings, scratch, more = {}) {
  const read = (path) => tasks.readExamples(tasks.taskKindOf(settings), path, { layout: {}, settings, labelled: true });
  const splits = tasks.splitExamples({ train: await read(train), valid: await read(valid) }, settings);
  const job = join(scratch, 'job.json');
  writeFileSync(job, JSON.stringify({ encoder, threads, settings, ...splits, ...more }));
  return { ...runPeer('finetune.py', [job]), valid: splits.valid };
}
