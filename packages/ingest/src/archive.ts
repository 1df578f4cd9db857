import { Readable, pipeline } from 'node:stream';
import { InputError, KgError } from 'keplm/core';
import type { Bytes } from './byte-source';
import { DATA_EXTENSIONS, nameHints } from './file-names';
import { requireOneDataSet } from './folder';

export const isTar = ({ head }: Bytes): boolean => /^ustar(\0| {2}\0)/.test(head.toString('latin1', 257, 265));

export interface Member {
  /** The archive's path and then the member's. */
  name: string;
  chunks: AsyncIterable<Buffer>;
}

/** The data files of a tar archive, in its own order. Nothing is written to disk. */
export async function* tarMembers(bytes: Bytes, archive: string, note: (text: string) => void): AsyncGenerator<Member> {
  const entries = (await import('tar-stream')).extract();
  pipeline(
    Readable.from(bytes.chunks, { highWaterMark: 1 }),
    entries as unknown as NodeJS.WritableStream,
    () => undefined,
  );
  const damaged = (error: unknown): unknown =>
    error instanceof KgError || 'syscall' in (error as Error)
      ? error
      : new InputError({ file: archive }, 'the tar archive is damaged or cut short', 'Download or copy it again', {
          cause: error,
        });
  async function* guarded<Item>(source: AsyncIterable<Item>): AsyncGenerator<Item> {
    try {
      yield* source;
    } catch (error) {
      throw damaged(error);
    }
  }

  const tables: string[] = [];
  for await (const entry of guarded(entries)) {
    const { name, type } = entry.header;
    const { ignorable, extension, format, split } = nameHints(name);
    if (type !== 'file' || ignorable || !DATA_EXTENSIONS.has(extension)) {
      if (type === 'file' && !ignorable) note(`skipping ${name}`);
      entry.resume();
      continue;
    }
    if (!format || split) tables.push(name);
    requireOneDataSet(archive, tables);
    const unplaced = tables.find((table) => !nameHints(table).split);
    if (unplaced && tables.some((table) => nameHints(table).split)) {
      const problem = `${unplaced} stands beside split files, and may repeat their held-out triples`;
      throw new InputError({ file: archive }, problem, 'Unpack the archive and import its folder');
    }
    yield { name: `${archive}/${name}`, chunks: guarded(entry as AsyncIterable<Buffer>) };
  }
}
