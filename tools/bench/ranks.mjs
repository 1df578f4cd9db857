import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const JOB = fileURLToPath(new URL('ranks-job.cjs', import.meta.url));
const LAUNCHER = ['mpiexec.openmpi', '--oversubscribe', '--bind-to', 'none'];
if (process.getuid() === 0) LAUNCHER.push('--allow-run-as-root');

/**
 * Makes a library call on Open MPI ranks of one thread each. Returns the largest rank's peak `megabytes`, beside the call's
 * result or, with the options `warmUp` and `stopAfter`, a mean step's `seconds`, `summedBytes` and `summingSeconds`.
 */
export function callOnRanks(count, call, options) {
  const node = [process.execPath, JOB, call, JSON.stringify({ threads: 1, ...options })];
  const [command, ...args] = count > 1 ? [...LAUNCHER, '-n', String(count), ...node] : node;
  const { status, stdout, stderr, error } = spawnSync(command, args, { encoding: 'utf8' });
  if (status !== 0) throw error ?? new Error(stdout + stderr);
  return JSON.parse(stdout);
}
