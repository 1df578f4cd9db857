// node link-job.mjs STORE TEXT: the linker's side of the link suite, in a process of its own so that its memory shows.
import { readFileSync } from 'node:fs';
import { loadLinker } from '../../dist/workflows.js';

/** Seconds of processor time, over all threads, and the result. */
async function timed(work) {
  const before = process.cpuUsage();
  const result = await work();
  const { user, system } = process.cpuUsage(before);
  return [(user + system) / 1e6, result];
}

const [store, text] = process.argv.slice(2);
const [build, linker] = await timed(() => loadLinker({ store }));
const documents = readFileSync(text, 'utf8').split('\n');
const total = (find) => timed(() => documents.reduce((sum, document) => sum + find(document).length, 0));
const [match, matches] = await total((document) => linker.spot(document));
const [link] = await total((document) => linker.link(document).mentions);
console.log(JSON.stringify({ build, match, matches, link, megabytes: process.resourceUsage().maxRSS * 1024e-6 }));
