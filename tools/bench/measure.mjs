// Time and peak memory of work done in a process of its own.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const dist = (file) => JSON.stringify(fileURLToPath(new URL(`../../dist/${file}`, import.meta.url)));

/**
 * Runs a program in a new process. Returns its `seconds` and `processorSeconds`, start-up included, its peak `megabytes`,
 * and the numbers that it left in `found`.
 */
export function measure(program, args = []) {
  const code = `const found = {};
    process.on('exit', () => {
      const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
      const processorSeconds = (userCPUTime + systemCPUTime) / 1e6;
      console.error(JSON.stringify({ megabytes: maxRSS * 1024e-6, processorSeconds, ...found }));
    });
    ${program}`;
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, ['-e', code, 'kg', ...args], {
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (status !== 0) throw new Error(stderr);
  return { seconds: (performance.now() - start) / 1000, ...JSON.parse(stderr.trim().split('\n').at(-1)) };
}

export const kg = (...args) => measure(`require(${dist('kg.js')})`, args);

/** One library call: its seconds, from loading its libraries on, and its `result` if that is wanted. */
export const callInNewProcess = (job, options, { withResult = false } = {}) =>
  measure(`const start = performance.now();
    require(${dist('workflows.js')}).${job}(${JSON.stringify(options)}).then((result) => {
      found.seconds = (performance.now() - start) / 1000;
      if (${withResult}) found.result = result;
    });`);

/** Calls a function of a module with the JSON in a file. Returns what it does, with the peak `megabytes`. */
export const importInNewProcess = (module, name, file) =>
  measure(`import(${JSON.stringify(module)}).then(async (functions) => {
    Object.assign(found, await functions.${name}(require(${JSON.stringify(file)})));
  });`);

const cpuSeconds = () => Object.values(process.cpuUsage()).reduce((user, system) => user + system) / 1e6;

/** Runs a training job here, on one thread. Returns its result, with the `cpuSeconds` from its first step to its last. */
export async function trainingCpuSeconds(job, options) {
  let first, last;
  function task(label) {
    const isTraining = label === 'Training';
    if (isTraining) first = cpuSeconds();
    return { update: () => isTraining && (last = cpuSeconds()), finish() {} };
  }
  const result = await job({ ...options, threads: 1, checkpointEvery: 1e6, reporter: { message() {}, task } });
  return { ...result, cpuSeconds: last - first };
}
