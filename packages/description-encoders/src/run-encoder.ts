import { existsSync } from 'node:fs';
import { KgError } from 'keplm/core';
import { loadEncoder, type Encoder } from 'keplm/encoder';
import type { Run } from 'keplm/trainer';

/** A run has none before its first validation. */
export function loadRunEncoder(run: Run): Promise<Encoder> {
  if (existsSync(run.path('encoder'))) return loadEncoder(run.path('encoder'));
  throw new KgError(
    'KG_NOT_FOUND',
    `The run at ${run.folder} has no encoder yet`,
    'Continue its training with --resume',
  );
}
