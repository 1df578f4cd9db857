import { resolve } from 'node:path';
import { KgError, type ImportCounts, type JobControl } from 'keplm/core';
import { readStore } from 'keplm/store';
import { withStore } from '../open-store';
import { isAddress } from './address';

export interface CopyOptions extends JobControl {
  /** Each is a folder or a Neo4j address. */
  from: string;
  to: string;
}

/** Adds all that one store holds to another. Into a new one, the snapshot is the same, so earlier runs still fit it. */
export async function copyGraph({ from, to, reporter, signal }: CopyOptions): Promise<ImportCounts> {
  if (!isAddress(from) && resolve(from) === resolve(to)) {
    throw new KgError('KG_USAGE', 'A store cannot be copied into itself', 'Name another to copy to');
  }
  return withStore(from, {}, (source) =>
    withStore(to, { create: true }, async (target) => {
      const { batches, origin } = await readStore(source, { reporter });
      return target.import(batches, { origin, reporter, signal });
    }),
  );
}
