import { createWriteStream, existsSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { type JobControl, KgError, SPLITS, type Split, type StoredTriple, silentReporter } from 'keplm/core';
import { type ExportFormat, exportFormatOf, parseExportFormat, writeTriples } from 'keplm/ingest';
import { publish } from './linking/publish';
import { type StoreOptions, withStore } from './open-store';

export interface ExportOptions extends StoreOptions, JobControl {
  /** A file, gzipped if its name ends with `.gz`, or a stream, which is left open. */
  out: string | Writable;
  /** `jsonl`, `tsv`, `csv` or `ntriples`. By default the one that the file's name shows, or else `jsonl`. */
  format?: string;
  /** Only this split. By default all three, with each held-out row marked. */
  split?: Split;
  /** Adds the triples that are labelled false, each marked so. */
  negatives?: boolean;
  /** Leaves a CSV or TSV field that begins like a spreadsheet formula as it is. */
  raw?: boolean;
}

export interface ExportResult {
  triples: number;
  format: ExportFormat;
}

/** A file appears only when it is whole, so that a failed export cannot pass for a smaller graph. */
async function writeWhole(text: AsyncIterable<string>, out: string): Promise<void> {
  const write = (path: string): Promise<void> => {
    const file = createWriteStream(path);
    return out.endsWith('.gz') ? pipeline(text, createGzip(), file) : pipeline(text, file);
  };
  const isDevice = existsSync(out) && !statSync(out).isFile();
  await (isDevice ? write(out) : publish(out, write));
}

/** Writes a store's links and literals in a form that `importGraph` reads back the same. */
export async function exportTriples(options: ExportOptions): Promise<ExportResult> {
  const { out, split, negatives, raw, signal, reporter = silentReporter } = options;
  const ending = typeof out === 'string' ? extname(out.replace(/\.gz$/, '')).slice(1) : '';
  const format = options.format ? parseExportFormat(options.format) : (exportFormatOf(ending) ?? 'jsonl');
  return withStore(options.store, {}, async (store) => {
    const stats = await store.stats();
    const task = reporter.task(
      'Exporting',
      (split ? [split] : [...SPLITS]).reduce((sum, name) => sum + stats.triples[name], stats.literals),
    );
    let triples = 0;
    async function* pages(): AsyncGenerator<StoredTriple[]> {
      for await (const all of store.triples({ split })) {
        if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'The export was stopped', 'Run it again');
        const page = negatives ? all : all.filter(({ negative }) => !negative);
        task.update((triples += page.length));
        yield page;
      }
    }
    const text = writeTriples(pages(), format, { raw, markSplits: split === undefined });
    await (typeof out === 'string' ? writeWhole(text, out) : pipeline(text, out, { end: false }));
    task.finish();
    return { triples, format };
  });
}
