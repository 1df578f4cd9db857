// node tools/formats/write.mjs NAME: keeps a tiny store and a run of every kind as this version writes them, with their
// answers. Run it when a format changes or a kind is added. The file of a release is never written again.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { brotliCompressSync, constants } from 'node:zlib';
import keplm from '../../dist/workflows.js';
import { answersOf, RUNS, train } from './jobs.mjs';

const LARGE_BYTES = 4096;
const PATTERN_BYTES = 4 * 61;
const MOONS = { Titan: 'Saturn', Enceladus: 'Saturn', Phobos: 'Mars', Deimos: 'Mars', Europa: 'Jupiter' };
const pairs = Object.entries(MOONS);
const mention = (name, type, at) => [{ name, type, sent_id: 0, pos: [at, at + 1] }];
const lines = (line) => pairs.map(([moon, planet]) => `${line(moon, planet)}\n`).join('');
const FILES = {
  'text.txt': lines((moon, planet) => `${moon} goes round ${planet}, which goes round the Sun.`),
  'labels.tsv': `text\tlabel\n${lines((moon, planet) => `We saw ${moon}\t${planet}`)}`,
  'tags.conll': lines((moon, planet) => `${moon}\tB-moon\norbits\tO\n${planet}\tB-planet\n`),
  'facts.json': JSON.stringify(
    pairs.map(([moon, planet]) => ({
      title: moon,
      sents: [[moon, 'orbits', planet]],
      vertexSet: [mention(moon, 'moon', 0), mention(planet, 'planet', 2)],
      labels: [
        { r: 'orbits', h: 0, t: 1 },
        { r: 'holds', h: 1, t: 0 },
      ],
    })),
  ),
};

/** SPE's modules are large whatever the encoder. With their first values over and over, they compress to nothing. */
function repeatLargeTensors(file) {
  const bytes = readFileSync(file);
  const data = 8 + bytes.readUInt32LE(0);
  for (const { data_offsets: [start, end] = [0, 0] } of Object.values(JSON.parse(bytes.subarray(8, data))))
    if (end - start > LARGE_BYTES)
      bytes.fill(Buffer.from(bytes.subarray(data + start, data + start + PATTERN_BYTES)), data + start, data + end);
  writeFileSync(file, bytes);
}

const folder = mkdtempSync(join(tmpdir(), 'keplm-'));
process.chdir(folder);
for (const [name, content] of Object.entries(FILES)) writeFileSync(name, content);
await keplm.importGraph({ paths: ['sample'], store: 'store' });
await keplm.initEncoder({ corpus: 'text.txt', store: 'store', out: 'encoder', layers: 2, hidden: 8, vocabulary: 200 });
for (const run in RUNS) await train(run, { steps: 3 });
for (const file of readdirSync('.', { recursive: true }))
  if (/^(with-)?spe\W.*safetensors$/.test(file)) repeatLargeTensors(file);
writeFileSync('answers.json', JSON.stringify(await answersOf(Object.keys(RUNS))));

const archive = execFileSync('tar', ['-c', '--owner=0', '--group=0', '--numeric-owner', '.'], { maxBuffer: 2 ** 28 });
const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 9 };
writeFileSync(new URL(`${process.argv[2]}.tar.br`, import.meta.url), brotliCompressSync(archive, { params }), {
  flag: 'wx',
});
rmSync(folder, { recursive: true });
