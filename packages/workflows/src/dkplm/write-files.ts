import { createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { KgError, Random, type Document } from 'keplm/core';
import { easyNlpLine, LongTail, StringTable, vectorLine, type VectorRows } from 'keplm/corpus';
import { Embedder, loadEncoder } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import {
  chunksOf,
  detectMentions,
  DKPLM_DEFAULTS,
  FactSource,
  SemanticImportance,
  windowsWithin,
  type MentionFact,
} from 'keplm/zoo';
import { isVacant, publish } from '../linking/publish';
import { withDocuments, type DocumentList } from '../linking/with-documents';
import { loadGraph } from '../open-store';
import { longTailSettings, type DetectionOptions } from './long-tail';

export interface DkplmFilesOptions extends DetectionOptions {
  /** Measures importance, and makes the vectors. */
  encoder: string;
  /** A new folder. */
  out: string;
  valid?: string;
  /** The text is cut into lines that should fit in this many tokens. */
  maxLength?: number;
  seed?: number;
}

export interface DkplmFiles {
  /** The four paths, under the names that `pretrain` takes them by. */
  files: Record<keyof typeof FILE_NAMES, string>;
  lines: { train: number; valid: number };
  mentions: number;
  /** Of a vector: EasyNLP's `know_emb_size`. */
  width: number;
}

const FILE_NAMES = {
  corpus: 'train_corpus.txt',
  valid: 'dev_corpus.txt',
  entityVectors: 'entity_emb.txt',
  relationVectors: 'rel_emb.txt',
};
const USUAL_LENGTH = 128;
/** Row 0 is padding. Then each name has a row for each sign. */
async function* vectorLines(
  names: StringTable,
  signs: number[],
  embedder: Embedder,
  width: number,
  options: DkplmFilesOptions,
): AsyncGenerator<string> {
  yield `${vectorLine(new Float32Array(width))}\n`;
  for (const chunk of chunksOf(names, 'Encoding names', options)) {
    const vectors = new Float32Array(chunk.length * width);
    await embedder.embed({ length: chunk.length, get: (index) => chunk[index] }, vectors);
    for (let start = 0; start < vectors.length; start += width)
      for (const sign of signs)
        yield `${vectorLine(vectors.subarray(start, start + width).map((value) => sign * value))}\n`;
  }
}

/**
 * Writes EasyNLP's four files for DKPLM, with one fact for each long-tail mention. A mention's entity row is the other
 * entity's, and a head's relation row is negated, so that their sum is right in both directions.
 */
export async function writeDkplmFiles(options: DkplmFilesOptions): Promise<DkplmFiles> {
  const { corpus, valid, store, format, encoding, commonWords, out, seed = 0, reporter, signal } = options;
  if (out === '' || !isVacant(out))
    throw new KgError('KG_EXISTS', `${out || '.'} already exists`, 'Give --out a new folder');
  const graph = await loadGraph({ store });
  const encoder = await loadEncoder(options.encoder, options);
  const [maxLength, width] = [encoder.maxLength(options.maxLength, USUAL_LENGTH), encoder.bert.config.hidden_size];
  const cut = (document: Document): Document[] => windowsWithin(document, maxLength);
  const [others, relations, random] = [new StringTable(), new StringTable(), new Random(seed)];
  let mentions = 0;

  function rowsOf({ other, relation, isHead }: MentionFact): VectorRows {
    mentions++;
    return { entity: 1 + others.intern(other), relation: 1 + 2 * relations.intern(relation) + Number(isHead) };
  }

  const source = { corpus, valid, store, format, encoding, commonWords, cut };
  const lines = await withDocuments(source, { reporter, signal }, ({ linker, split }) =>
    withDevice(options, async (device) => {
      const parts = split(seed);
      const longTail = new LongTail(linker!, parts.countMentions(), longTailSettings(options));
      const [facts, importance] = [
        new FactSource(graph, linker!.facts),
        SemanticImportance.of(encoder, device, options),
      ];
      const embedder = new Embedder(
        device,
        encoder,
        'mean',
        encoder.maxLength(undefined, DKPLM_DEFAULTS.descriptionLength),
      );

      async function* corpusLines(documents: DocumentList): AsyncGenerator<string> {
        for (const chunk of chunksOf(documents, 'Detecting', options)) {
          const drawn = facts.drawFor(await detectMentions(chunk, longTail, importance), random);
          for (const [at, { text, mentions }] of chunk.entries()) {
            const rows = drawn[at].map((fact) => fact && rowsOf(fact));
            yield `${easyNlpLine(
              text,
              mentions.map((mention, index) => ({ ...mention, rows: rows[index] })),
            )}\n`;
          }
        }
      }

      await publish(out, async (draft) => {
        const write = (name: string, text: AsyncIterable<string>): Promise<void> =>
          pipeline(text, createWriteStream(join(draft, name)));
        await mkdir(draft);
        await write(FILE_NAMES.corpus, corpusLines(parts.training));
        await write(FILE_NAMES.valid, corpusLines(parts.valid));
        await write(FILE_NAMES.entityVectors, vectorLines(others, [1], embedder, width, options));
        await write(FILE_NAMES.relationVectors, vectorLines(relations, [1, -1], embedder, width, options));
      });
      return { train: parts.training.length, valid: parts.valid.length };
    }),
  );
  const files = Object.fromEntries(Object.entries(FILE_NAMES).map(([key, name]) => [key, join(out, name)]));
  return { files: files as DkplmFiles['files'], lines, mentions, width };
}
