// Import, queries and snapshot on the generated graph, at a tenth of Wikidata5M's size and, with --full, at all of it.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { generateGraph } from '../../generate-graph.mjs';
import { callInNewProcess, kg } from '../measure.mjs';
import { runPeer } from '../peer.mjs';

const PEERS = { pandas: 'pandas', pyarrow: 'pandas, pyarrow engine', pykeen: 'PyKEEN' };

/** The seconds of one library call, with opening the store. */
const call = (job, options) => callInNewProcess(job, options).seconds;

const best = (runs, time) => Math.min(...Array.from({ length: runs }, (_, run) => time(run)));

function runAt(scale, scratch, umls) {
  const folder = join(scratch, String(scale));
  const [files, whole] = [join(folder, 'files'), join(folder, 'whole')];
  const { paths, hub, ordinary } = generateGraph({ out: files, scale });
  const runs = scale < 1 ? 3 : 1;
  const rows = [];
  const add = (work, ours, peerName, peer, unit = 's') =>
    rows.push({ work: `${scale < 1 ? 'tenth' : 'full'}: ${work}`, unit, ours, peerName, peer, lowerIsBetter: true });

  const imported = best(runs, (run) => kg('import', paths.train, '--store', join(folder, `bare${run}`)).seconds);
  for (const [peer, name] of Object.entries(PEERS)) {
    const seconds = best(peer === 'pykeen' ? 1 : runs, () => runPeer('load_triples.py', [peer, paths.train]).seconds);
    if (seconds > 0) add('import training triples', imported, name, seconds);
  }
  const store = join(folder, 'bare0');
  add(
    'snapshot',
    best(3, () => call('loadGraph', { store })),
    'the import',
    imported,
  );
  add(
    'long tail, up to 2 neighbours',
    best(3, () => call('longTail', { store, maxNeighbors: 2 })),
    'the import',
    imported,
  );
  add(
    'long tail, 20th percentile',
    best(3, () => call('longTail', { store })),
    'the import',
    imported,
  );

  const { seconds, megabytes } = kg('import', files, '--store', whole);
  add('import with descriptions and aliases', seconds);
  add('its peak memory', megabytes, undefined, undefined, 'MB');
  add('snapshot with descriptions', call('loadGraph', { store: whole, descriptions: true }), 'that import', seconds);
  const query = (store, ...args) => best(5, () => kg('query', ...args, '--store', store).seconds);
  for (const [work, command, entity] of [
    ['entity card by name', 'entity', ordinary.name],
    ["hub's neighbour count", 'neighbor-count', hub],
    ["hub's first neighbours", 'neighbors', hub],
  ]) {
    add(work, query(whole, command, entity), 'the same on UMLS', query(umls, command, 'virus'));
  }
  add('search', call('searchEntities', { store: whole, text: ordinary.name.slice(3) }));
  add('audit', call('auditGraph', { store: whole }));
  add('split', call('splitGraph', { store }));
  rmSync(folder, { recursive: true });
  return rows;
}

export default async function run({ dataDir, scratch, full }) {
  const umls = join(scratch, 'umls');
  kg('import', join(dataDir, 'umls'), '--store', umls);
  return (full ? [0.1, 1] : [0.1]).flatMap((scale) => runAt(scale, scratch, umls));
}
