import { createHash } from 'node:crypto';
import { type Document, type JobControl, KgError, Random, range, silentReporter } from 'keplm/core';
import { type Linker, type SpotOptions, StringCounts, addMentions, linkDocuments, withRoom } from 'keplm/corpus';
import { Corpus } from '../corpus';
import { heldOutCount } from '../mlm/order';
import { type CorpusFileOptions, loadLinker, openSource } from './source';

export interface DocumentSource extends CorpusFileOptions, SpotOptions {
  /** Plain text or any annotated format. */
  corpus: string;
  /** A held-out corpus. Without it, a seeded share of the documents is held out. */
  valid?: string;
  /** Raw text is linked to it, and annotated text resolved to it. */
  store?: string;
  /** Makes a linked document into the examples to keep, such as its windows that have a mention. */
  cut?: (document: Document) => Iterable<Document>;
  /** What to do when `cut` keeps nothing. By default, to give a corpus or a store with entities. */
  emptyRemedy?: string;
}

export interface DocumentList {
  readonly length: number;
  get(index: number): Document;
}

export interface DocumentSplit {
  /** In the corpus's order. */
  training: DocumentList;
  valid: DocumentList;
  /** Mentions in the training examples, by entity id, or by name for an entity without one. */
  countMentions(): StringCounts;
}

export interface LinkedCorpus {
  /** Of the examples, with their links, and so of all that the store gave them. The seed does not change it. */
  fingerprint: string;
  /** The count of examples, before any is held out. */
  length: number;
  /** Present with a store. */
  linker?: Linker;
  /** Takes the seed late, since a resumed run's is known only once the fingerprint has been checked. */
  split(seed: number): DocumentSplit;
}

const listOf = (spool: Corpus, places?: Int32Array): DocumentList => ({
  length: (places ?? spool).length,
  get: (index) => JSON.parse(spool.get(places ? places[index] : index)) as Document,
});

/** Documents of one title, or else of one text, are held out together. */
const groupOf = ({ title, text }: Document): number =>
  createHash('sha256')
    .update(title || text)
    .digest()
    .readInt32LE();

/** Draws whole groups until they hold the usual share of the examples, and never all of them. */
function drawGroups(groups: Int32Array, seed: number): (example: number) => boolean {
  const random = new Random(seed);
  const [salt, factor] = [random.uint32(), random.uint32() | 1];
  const keys = groups.map((group) => Math.imul(group ^ salt, factor));
  const sorted = keys.slice().sort();
  const beforeLastGroup = sorted.indexOf(sorted[sorted.length - 1]);
  if (beforeLastGroup === 0) {
    throw new KgError('KG_BAD_INPUT', 'The corpus is one document, so none can be held out', 'Give more, or --valid');
  }
  const limit = sorted[Math.min(heldOutCount(groups.length), beforeLastGroup) - 1];
  return (example) => keys[example] <= limit;
}

function countMentions(documents: DocumentList): StringCounts {
  const counts = new StringCounts();
  for (let index = 0; index < documents.length; index++) addMentions(counts, documents.get(index));
  return counts;
}

/**
 * Reads and links a corpus once, into temporary files that last as long as `use`. Memory holds the linker and a few
 * bytes for each example, so the corpus may be larger than it.
 */
export async function withDocuments<Result>(
  source: DocumentSource,
  control: JobControl,
  use: (corpus: LinkedCorpus) => Promise<Result>,
): Promise<Result> {
  const { corpus, valid, store, format, encoding, check, cut = (document) => [document] } = source;
  const linker = store === undefined ? undefined : await loadLinker({ store, ...control });

  async function spool(path: string, work: (examples: Corpus, groups: Int32Array) => Promise<Result>): Promise<Result> {
    const documents = (await openSource(path, { format, encoding, check, ...control })).read(
      linker ? 'Linking' : 'Reading',
    );
    let groups: Int32Array = new Int32Array(0);
    let count = 0;
    async function* lines(): AsyncGenerator<string> {
      for await (const document of linker ? linkDocuments(documents, linker, source) : documents) {
        const group = groupOf(document);
        for (const example of cut(document)) {
          (groups = withRoom(groups, count + 1))[count++] = group;
          yield JSON.stringify(example);
        }
      }
      if (count > 0) return;
      const remedy = source.emptyRemedy ?? 'Give an annotated corpus, or a --store whose entities the text names';
      throw new KgError('KG_BAD_INPUT', `${path}: no document holds what this method learns from`, remedy);
    }
    return Corpus.of(lines(), { ...control, reporter: silentReporter }, (all) => work(all, groups.subarray(0, count)));
  }

  function offer(examples: Corpus, groups: Int32Array, ownValid?: Corpus): Promise<Result> {
    const parts = [examples.fingerprint, ownValid?.fingerprint];
    const split = (seed: number): DocumentSplit => {
      const isHeld = ownValid ? () => false : drawGroups(groups, seed);
      const part = (held: boolean): Int32Array => range(examples.length).filter((at) => isHeld(at) === held);
      const training = listOf(examples, part(false));
      const held = ownValid ? listOf(ownValid) : listOf(examples, part(true));
      return { training, valid: held, countMentions: () => countMentions(training) };
    };
    const fingerprint = createHash('sha256').update(parts.join()).digest('hex').slice(0, 16);
    return use({ fingerprint, length: examples.length, linker, split });
  }

  return spool(corpus, (examples, groups) =>
    valid === undefined ? offer(examples, groups) : spool(valid, (ownValid) => offer(examples, groups, ownValid)),
  );
}
