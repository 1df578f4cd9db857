// What the tests under a real MPI share. KG_TEST_MPI lists the ones to use: mpich, openmpi or both.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Random } from 'keplm/core';
import { scratchFolder } from 'keplm/testing';

export const MPIS = (process.env.KG_TEST_MPI ?? '').split(',').filter(Boolean);
export const describeWithMpi = MPIS.length > 0 ? describe : describe.skip;

const OPEN_MPI_FLAGS = [
  '--oversubscribe',
  '--bind-to',
  'none',
  ...(process.getuid() === 0 ? ['--allow-run-as-root'] : []),
];

/** The command line that starts Node on that many ranks, by Debian's names for the launchers. */
export const launcher = (mpi, count) =>
  count === 1
    ? [process.execPath]
    : [`mpiexec.${mpi}`, ...(mpi === 'openmpi' ? OPEN_MPI_FLAGS : []), '-n', count, process.execPath];

export const run = ([command, ...args], options = {}) =>
  spawnSync(command, args.map(String), { encoding: 'utf8', timeout: 300_000, killSignal: 'SIGKILL', ...options });

export function jsonOf(line) {
  const { status, stdout, stderr } = run(line);
  if (status !== 0) throw new Error(`${line.slice(0, 12).join(' ')} exited with ${status}:\n${stderr}`);
  return JSON.parse(stdout);
}

/** The results of library calls, each a [name, options]. */
export const callOnRanks = (mpi, count, calls) =>
  jsonOf([...launcher(mpi, count), join(__dirname, 'jobs.cjs'), JSON.stringify(calls)]);

/** Starts a job. `ended` gives its exit code and all that it printed. */
export function start([command, ...args]) {
  const child = spawn(command, args.map(String), { stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const ended = new Promise((resolve) => child.on('close', (status) => resolve({ status, output })));
  return {
    ended,
    async waitForFile(path) {
      while (!existsSync(path)) {
        if (child.exitCode !== null) throw new Error(output);
        await sleep(50);
      }
    },
    /** The process of one of its ranks. */
    pidOf(rank) {
      const family = (pid) => {
        const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
        return [Number(pid), ...children.flatMap(family)];
      };
      const mark = new RegExp(`(^|\0)(PMI|OMPI_COMM_WORLD)_RANK=${rank}\0`);
      return family(child.pid).find((pid) => mark.test(readFileSync(`/proc/${pid}/environ`, 'utf8')));
    },
  };
}

/** A safetensors file's metadata, and all its values as float32. */
export function readTensors(path) {
  const bytes = readFileSync(path);
  const end = 8 + Number(bytes.readBigUInt64LE());
  const metadata = JSON.parse(bytes.toString('utf8', 8, end)).__metadata__;
  return { metadata, values: new Float32Array(Uint8Array.from(bytes.subarray(end)).buffer) };
}

/** Between the models of two training results. */
export function largestGap(...results) {
  const [a, b] = results.map((result) => readTensors(join(result.run, 'model.safetensors')).values);
  return a.reduce((most, value, at) => Math.max(most, Math.abs(value - b[at])), 0);
}

const WORDS = 'red green blue old new big small river hill town lake road tree bird fish stone'.split(' ');

/** Files of a graph whose descriptions tell its links, of sentences, and of labelled sentences. */
export function writeInputs(entities) {
  const [folder, random] = [scratchFolder(), new Random(0)];
  const words = (count) => Array.from({ length: count }, () => WORDS[random.below(WORDS.length)]).join(' ');
  const write = (name, count, line) => {
    writeFileSync(join(folder, name), Array.from({ length: count }, (_, at) => `${line(at)}\n`).join(''));
    return join(folder, name);
  };
  const triple = () => {
    const [head, relation] = [random.below(entities), random.below(3)];
    return `e${head}\tr${relation}\te${(head + 1 + relation + 16 * random.below(3)) % entities}`;
  };
  const sizes = { 'train.tsv': 4 * entities, 'valid.tsv': 20, 'test.tsv': 300 };
  for (const [name, count] of Object.entries(sizes)) write(name, count, triple);
  write('entity2description.txt', entities, (at) => `e${at}\t${WORDS[at % 16]} ${words(2 + random.below(6))}`);
  const elsewhere = scratchFolder();
  const sentences = Array.from({ length: 400 }, () => words(3 + random.below(12)));
  const [corpus, labelled] = [join(elsewhere, 'corpus.txt'), join(elsewhere, 'labelled.jsonl')];
  writeFileSync(corpus, sentences.join('\n'));
  writeFileSync(
    labelled,
    sentences.map((text) => JSON.stringify({ text, label: `${text.includes('red')}` })).join('\n'),
  );
  return { graph: folder, corpus, labelled };
}
