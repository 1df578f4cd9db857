import { createHash } from 'node:crypto';
import { readSync } from 'node:fs';
import { mkdtemp, open, rm, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { readDocuments as readCorpus } from 'keplm/corpus';
import { EntityTexts } from 'keplm/description-encoders';
import type { TextList } from 'keplm/encoder';
import { loadTrainingGraph } from './train-embeddings';

/** A longer document is several passages, so that each can be read and tokenised at a small, even cost. */
export const PASSAGE_CHARACTERS = 1000;
const BYTES_AT_ONCE = 1 << 20;

export interface TextSource {
  /** Plain text, a document a line, or any annotated format, whose marks are left out. */
  corpus?: string;
  /** The texts of this store's training entities. */
  store?: string;
}

/** The corpus's lines, less the blank ones, and then the store's texts. */
export async function* readDocuments({ corpus: file, store }: TextSource): AsyncGenerator<string> {
  if (file !== undefined) {
    for await (const { text } of readCorpus(file)) yield* text.split('\n').filter((line) => /\S/.test(line));
  }
  if (store === undefined) return;
  const { entities, triples } = await loadTrainingGraph(store, true);
  const inTraining = new Uint8Array(entities.ids.length);
  for (let at = 0; at < triples.train.length; at += 3)
    inTraining[triples.train[at]] = inTraining[triples.train[at + 2]] = 1;
  const texts = new EntityTexts(entities);
  for (let entity = 0; entity < texts.length; entity++) if (inTraining[entity]) yield texts.get(entity);
}

/** Cuts after a sentence where one ends late enough, or else at a space, or else between two characters. */
export function* passagesOf(document: string): Generator<string> {
  let rest = document.trim();
  while (rest.length > PASSAGE_CHARACTERS) {
    const head = rest.slice(0, PASSAGE_CHARACTERS);
    const ends = [/^.*([.!?]\s|[。！？])/s, /^.*\s/s, /^.*[^\ud800-\udbff]/s].map(
      (pattern) => pattern.exec(head)?.[0].length ?? 0,
    );
    const end = ends.find((length) => length > PASSAGE_CHARACTERS / 2) ?? PASSAGE_CHARACTERS;
    yield head.slice(0, end).trimEnd();
    rest = rest.slice(end).trimStart();
  }
  yield rest;
}

async function* readPassages(source: TextSource): AsyncGenerator<string> {
  for await (const document of readDocuments(source)) yield* passagesOf(document);
}

/** Passages by number, from two files on disk, so that memory does not grow with their count. */
export class Corpus implements TextList {
  length = 0;
  /** Of the passages, so it is the same however the file was compressed or ended its lines. */
  fingerprint = '';

  /** `bounds` holds, as float64, the byte at which each passage starts in `text`, and where the last one ends. */
  private constructor(
    private readonly text: FileHandle,
    private readonly bounds: FileHandle,
  ) {}

  /** Reads the source once, into temporary files that last as long as `work`. */
  static use<Result>(
    source: TextSource,
    control: JobControl,
    work: (corpus: Corpus) => Promise<Result>,
  ): Promise<Result> {
    return Corpus.of(readPassages(source), control, work);
  }

  /** The same for any strings, each of which is one passage as it stands. */
  static async of<Result>(
    passages: AsyncIterable<string>,
    control: JobControl,
    work: (corpus: Corpus) => Promise<Result>,
  ): Promise<Result> {
    const folder = await mkdtemp(join(tmpdir(), 'keplm-corpus-'));
    const files = [await open(join(folder, 'text'), 'a+'), await open(join(folder, 'bounds'), 'a+')];
    const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
    try {
      // Open files outlive their names, so even a killed process leaves nothing behind. Windows may refuse this.
      await remove().catch(() => undefined);
      const corpus = new Corpus(files[0], files[1]);
      await corpus.fill(passages, control);
      return await work(corpus);
    } finally {
      for (const file of files) await file.close();
      await remove();
    }
  }

  get(index: number): string {
    const span = new Float64Array(2);
    readSync(this.bounds.fd, span, 0, span.byteLength, 8 * index);
    const bytes = Buffer.allocUnsafe(span[1] - span[0]);
    readSync(this.text.fd, bytes, 0, bytes.length, span[0]);
    return bytes.toString('utf8', 0, bytes.length - 1);
  }

  private async fill(
    passages: AsyncIterable<string>,
    { reporter = silentReporter, signal }: JobControl,
  ): Promise<void> {
    const hash = createHash('sha256');
    const progress = reporter.task('Reading passages');
    let [waiting, ends, end]: [string[], number[], number] = [[], [0], 0];
    const flush = async (): Promise<void> => {
      if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Reading the corpus was interrupted', 'Run it again');
      const bytes = Buffer.from(waiting.join(''));
      hash.update(bytes);
      await Promise.all([
        this.text.appendFile(bytes),
        this.bounds.appendFile(new Uint8Array(Float64Array.from(ends).buffer)),
      ]).catch((cause) => {
        const problem = `The corpus cannot be copied to ${tmpdir()} (${cause.code})`;
        throw new KgError('KG_LIMIT', problem, 'Set TMPDIR to a folder with room for it', { cause });
      });
      progress.update((this.length += waiting.length));
      [waiting, ends] = [[], []];
    };
    try {
      let flushed = 0;
      for await (const passage of passages) {
        waiting.push(`${passage}\n`);
        ends.push((end += Buffer.byteLength(passage) + 1));
        if (end - flushed < BYTES_AT_ONCE) continue;
        await flush();
        flushed = end;
      }
      await flush();
    } finally {
      progress.finish();
    }
    this.fingerprint = hash.digest('hex').slice(0, 16);
  }
}
