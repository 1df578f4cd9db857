import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** Runs a script of `peers/` and returns the JSON on its last line. */
export function runPeer(script, args = []) {
  // These pin OpenBLAS to an old kernel on some machines, which would hold the peer back.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('OPENBLAS_')));
  const path = fileURLToPath(new URL(`peers/${script}`, import.meta.url));
  const output = execFileSync(process.env.KG_PYTHON ?? 'python3', [path, ...args.map(String)], {
    encoding: 'utf8',
    env,
    maxBuffer: 2 ** 28,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return JSON.parse(output.trim().split('\n').at(-1));
}
