// The linker beside pyahocorasick on the generated graph's aliases: a tenth of Wikidata5M's size, or all with --full.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readLines } from '../../../dist/ingest.js';
import { generateGraph } from '../../generate-graph.mjs';
import { kg } from '../measure.mjs';
import { runPeer } from '../peer.mjs';

const DOCUMENTS = 50_000;
const JOB = fileURLToPath(new URL('../link-job.mjs', import.meta.url));

/** Entities' descriptions, spread over the graph. Each also names three other entities, as real prose would. */
async function writeCorpus(descriptions, stride, path) {
  const texts = [];
  for await (const { text, line } of readLines(descriptions)) {
    if (line % stride === 0 && texts.push(text.split('\t')[1]) === DOCUMENTS) break;
  }
  const nameAt = (at) => texts[(at * 7919) % texts.length].split(' ', 2).join(' ');
  const documents = texts.map((text, at) => `${text} See ${[1, 2, 3].map((n) => nameAt(3 * at + n)).join(' and ')}.`);
  writeFileSync(path, documents.join('\n'));
}

export default async function run({ scratch, full }) {
  const [store, corpus] = [join(scratch, 'store'), join(scratch, 'corpus.txt')];
  const { paths } = generateGraph({ out: join(scratch, 'files'), scale: full ? 1 : 0.1 });
  await writeCorpus(paths.text, full ? 90 : 9, corpus);
  kg('import', paths.train, '--aliases', paths.entityAliases, '--store', store);
  const ours = JSON.parse(execFileSync(process.execPath, [JOB, store, corpus], { encoding: 'utf8' }));
  const peer = runPeer('link_aliases.py', [paths.entityAliases, corpus]);
  const row = (work, unit, own, theirs) => ({
    work: `${full ? 'full' : 'tenth'}: ${work}`,
    unit,
    ours: own,
    peerName: 'pyahocorasick',
    peer: theirs,
    lowerIsBetter: true,
  });
  return [
    row('building', 'CPU s', ours.build, peer.build),
    row(`matching (${ours.matches} names found; the peer ${peer.matches})`, 'CPU s', ours.match, peer.match),
    row('matching, choosing entities and labelling facts; the peer only matches', 'CPU s', ours.link, peer.match),
    row('peak memory', 'MB', ours.megabytes, peer.megabytes),
  ];
}
