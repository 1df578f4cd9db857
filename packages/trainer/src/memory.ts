import { totalmem } from 'node:os';
import { formatBytes, KgError, ranks, type Reporter } from 'keplm/core';

/** Node, TF.js, ONNX Runtime, and a tokenizer or the ranker's tile of scores. */
export const RUNTIME_BYTES = 450e6;

/** States what a job needs, part by part, and refuses it before any work if the machine or its container has less. */
export function claimMemory(parts: Record<string, number>, remedy: string, reporter: Reporter): void {
  const total = Object.values(parts).reduce((sum, bytes) => sum + bytes, 0);
  const shares = Object.entries(parts).map(([name, bytes]) => `${name} ${formatBytes(bytes)}`);
  const { count, onMachine } = ranks();
  const each = count > 1 ? ` for each rank, with ${onMachine} on this machine` : '';
  const need = `about ${formatBytes(total)} of memory (${shares.join(', ')})${each}`;
  const limit = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  if (total > limit || onMachine * total > totalmem())
    throw new KgError('KG_LIMIT', `This run needs ${need}, and the machine has ${formatBytes(limit)}`, remedy);
  reporter.message(`Needs ${need}.`);
}
