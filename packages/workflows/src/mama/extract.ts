import { access, constants, mkdir } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { KgError, silentReporter, type JobControl } from 'keplm/core';
import { loadEncoder } from 'keplm/encoder';
import { withDevice, type DeviceOptions } from 'keplm/engine';
import { claimMemory, definedOnly, RUNTIME_BYTES } from 'keplm/trainer';
import {
  AttentionReader,
  checkMamaSettings,
  FactMerger,
  loadTagger,
  MAMA_DEFAULTS,
  matchSentence,
  PhraseCounts,
  sentencesToSearch,
  usualMinPairs,
  type ExtractedFact,
  type FactCandidate,
  type List,
  type MamaSettings,
  type SearchedSentence,
} from 'keplm/zoo';
import { Corpus } from '../corpus';
import { checkOutputFile, writeJsonLines } from '../linking/output';
import { realPath } from '../linking/publish';
import { loadLinker, openSource, type CorpusFileOptions } from '../linking/source';
import { readPhraseFile } from './phrase-file';

export interface ExtractOptions
  extends Partial<MamaSettings>, Omit<CorpusFileOptions, 'check'>, DeviceOptions, JobControl {
  /** Plain text or any annotated format: a file, a folder of files, or `-` for standard input. */
  corpus: string;
  /** A hub name, a Hugging Face folder or a run. */
  encoder: string;
  /** For the facts, as JSON Lines that `importGraph` reads. Gzipped if its name ends with `.gz`. */
  out: string;
  /** The graph to map to. Without one, every fact stays unmapped. */
  store?: string;
  /** Also links everyday words, such as "dog", without the support of a fact. */
  commonWords?: boolean;
  /** A longer sentence is read in parts. 256 tokens by default. */
  maxLength?: number;
  /** For the table of phrases and relations that was used. */
  savePhrases?: string;
  /** Such a table, in place of the one that would be learned. */
  phrases?: string;
}

export interface ExtractResult extends Record<ExtractedFact['kind'], number> {
  documents: number;
  /** Those with a word between two anchors, which were encoded. */
  sentences: number;
  /** Before the frequency filter, and before any were merged. */
  candidates: number;
  minPairs: number;
  /** Those that map to a relation. */
  phrases: number;
  /** The sum of `mapped`, `partial` and `unmapped`. */
  facts: number;
}

const USUAL_LENGTH = 256;
/** Enough to pack well, and few enough for progress to show and Ctrl-C to be heard. */
const SENTENCES_AT_ONCE = 64;
const FACTS_AT_ONCE = 1024;

/** Keeps the values in a temporary file for the length of `use`. */
function spooled<Value, Result>(
  values: AsyncIterable<Value>,
  signal: AbortSignal | undefined,
  use: (list: List<Value>) => Promise<Result>,
): Promise<Result> {
  async function* lines(): AsyncGenerator<string> {
    for await (const value of values) yield JSON.stringify(value);
  }
  return Corpus.of(lines(), { signal }, (spool) =>
    use({ length: spool.length, get: (index) => JSON.parse(spool.get(index)) as Value }),
  );
}

/** The numbers below `length`, `size` at a time, with progress and a chance to stop between. */
async function* inParts(
  label: string,
  length: number,
  size: number,
  { reporter = silentReporter, signal }: JobControl,
): AsyncGenerator<number[]> {
  const progress = reporter.task(label, length);
  try {
    for (let first = 0; first < length; first += size) {
      await new Promise(setImmediate);
      if (signal?.aborted)
        throw new KgError('KG_INTERRUPTED', 'Extraction was stopped, and no facts were written', 'Run it again');
      yield Array.from({ length: Math.min(size, length - first) }, (_, at) => first + at);
      progress.update(Math.min(length, first + size));
    }
  } finally {
    progress.finish();
  }
}

/** What would stop the writing must be found before the encoding. */
async function checkFiles({ corpus, out, store, phrases, savePhrases }: ExtractOptions): Promise<void> {
  if (store === undefined && (phrases ?? savePhrases) !== undefined)
    throw new KgError('KG_USAGE', "A table of phrases names a store's relations", 'Give --store');
  if ([phrases, savePhrases].some((path) => path !== undefined && realPath(path) === realPath(out)))
    throw new KgError('KG_USAGE', `${out} is also the table of phrases`, 'Give --out another file');
  for (const [flag, path] of Object.entries({ '--out': out, '--save-phrases': savePhrases })) {
    if (path === undefined) continue;
    checkOutputFile(path, corpus, flag);
    await mkdir(dirname(path), { recursive: true });
    await access(existsSync(path) ? path : dirname(path), constants.W_OK);
  }
}

/** MaMa: reads facts off an encoder's attention, maps what it can of them to a store, and writes them all. */
export async function extractFacts(options: ExtractOptions): Promise<ExtractResult> {
  const { corpus, store, commonWords, signal, reporter = silentReporter } = options;
  const settings = { ...MAMA_DEFAULTS, ...definedOnly(options) };
  checkMamaSettings(settings);
  await checkFiles(options);
  const source = await openSource(corpus, options);
  const linker = store === undefined ? undefined : await loadLinker({ store, reporter, signal });
  const given = options.phrases === undefined ? undefined : await readPhraseFile(options.phrases, linker!);
  const encoder = await loadEncoder(options.encoder, options);
  const maxLength = encoder.maxLength(options.maxLength, USUAL_LENGTH);
  const model = encoder.parameters.reduce((sum, { data }) => sum + data.byteLength, 0);
  claimMemory({ model, runtime: RUNTIME_BYTES }, 'Use a smaller encoder', reporter);
  const tag = await loadTagger();
  let documents = 0;

  async function* readSentences(): AsyncGenerator<SearchedSentence> {
    for await (const document of source.read('Reading'))
      yield* sentencesToSearch(document, ++documents, { tag, maxLength, linker, commonWords });
  }

  async function* match(sentences: List<SearchedSentence>, reader: AttentionReader, counts: PhraseCounts) {
    for await (const part of inParts('Matching', sentences.length, SENTENCES_AT_ONCE, options)) {
      for (const graph of await reader.read(part.map(sentences.get))) {
        const candidates = matchSentence(graph, settings);
        for (const candidate of candidates) counts.add(candidate);
        yield* candidates;
      }
    }
    if (reader.sentencesAtLimit > 0)
      reporter.message(
        `${reader.sentencesAtLimit} of the sentences reached ${maxLength} tokens, and were read only that far.`,
      );
  }

  async function map(candidates: List<FactCandidate>, counts: PhraseCounts) {
    const mappings = given ?? counts.mappings();
    const merger = new FactMerger(candidates, mappings, (phrase) => counts.isFrequent(phrase));
    for await (const part of inParts('Mapping', candidates.length, FACTS_AT_ONCE, options))
      for (const index of part) merger.add(index);
    const kinds = { mapped: 0, partial: 0, unmapped: 0 };
    async function* facts(): AsyncGenerator<ExtractedFact> {
      for await (const part of inParts('Writing', merger.length, FACTS_AT_ONCE, options)) {
        for (const index of part) {
          const fact = merger.get(index);
          kinds[fact.kind]++;
          yield fact;
        }
      }
    }
    await writeJsonLines(facts(), options.out);
    if (options.savePhrases !== undefined) await writeJsonLines(mappings, options.savePhrases);
    return { candidates: candidates.length, phrases: mappings.length, facts: merger.length, ...kinds };
  }

  return withDevice(options, (device) =>
    spooled(readSentences(), signal, async (sentences) => {
      const { minPairs = usualMinPairs(sentences.length) } = options;
      const counts = new PhraseCounts(minPairs, linker);
      const found = match(sentences, new AttentionReader(device, encoder, maxLength), counts);
      const written = await spooled(found, signal, (candidates) => map(candidates, counts));
      return { documents, sentences: sentences.length, minPairs, ...written };
    }),
  );
}
