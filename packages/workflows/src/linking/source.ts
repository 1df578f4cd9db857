import { existsSync } from 'node:fs';
import { type Document, type JobControl, KgError, silentReporter } from 'keplm/core';
import { Linker, type ReadDocumentsOptions, Redirects, corpusBytes, readDocuments } from 'keplm/corpus';
import { type StoreOptions, withStore } from '../open-store';

/** Reads a store's names and training facts into memory, and lets the store go. */
export async function loadLinker({ store, ...control }: StoreOptions & JobControl): Promise<Linker> {
  const finish = await withStore(store, {}, (opened) => Linker.readStore(opened, control));
  return finish();
}

export type CorpusFileOptions = Pick<ReadDocumentsOptions, 'format' | 'encoding' | 'check'>;

export interface CorpusSource {
  /** Refuses a pipe, on behalf of the flag that would read it again. */
  needTwice(flag: string): void;
  redirects: Redirects;
  /** One pass over the documents, whose progress has this label. */
  read(label: string): AsyncGenerator<Document>;
}

/** A corpus whose passes show progress and can be stopped. A Wikipedia dump's links follow its redirects. */
export async function openSource(path: string, options: CorpusFileOptions & JobControl): Promise<CorpusSource> {
  const { format, encoding, check, signal, reporter = silentReporter } = options;
  const size = await corpusBytes(path);
  const startPass = (label: string): { reading: ReadDocumentsOptions; finish(): void } => {
    const task = reporter.task(label, size);
    let done = 0;
    const onBytes = (count: number): void => {
      if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Reading the corpus was stopped', 'Run it again');
      task.update((done += count));
    };
    return { reading: { format, encoding, check, onBytes }, finish: () => task.finish() };
  };
  const first = startPass('Reading redirects');
  const redirects = size === undefined ? new Redirects() : await Redirects.read(path, first.reading);
  first.finish();
  return {
    needTwice(flag) {
      // A missing file is left for the reader to report.
      if (size === undefined && (path === '-' || existsSync(path)))
        throw new KgError('KG_USAGE', `${flag} reads the corpus more than once`, 'Give a file, not a pipe');
    },
    redirects,
    async *read(label) {
      const { reading, finish } = startPass(label);
      try {
        for await (const document of readDocuments(path, reading)) yield redirects.follow(document);
      } finally {
        finish();
      }
    },
  };
}
