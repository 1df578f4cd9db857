import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { type Document, type JobControl, KgError } from 'keplm/core';
import { type Linker, graphOfCorpus, linkDocuments } from 'keplm/corpus';
import { checkOutputFile, checkOutputPath, writeJsonLines } from './output';
import { isVacant, publish } from './publish';
import { type CorpusFileOptions, type CorpusSource, loadLinker, openSource } from './source';

export interface LinkOptions extends CorpusFileOptions, JobControl {
  /** A file, a folder of files, or `-` for standard input. */
  corpus: string;
  /** The graph to link to. Without one, the documents are as their source marks them. */
  store?: string;
  /** For the documents, as JSON Lines: a file, gzipped if its name ends with `.gz`, or a stream, which is left open. */
  out?: string | Writable;
  /** A new folder for the graph that the corpus's own marks imply, which `importGraph` reads. */
  facts?: string;
  /** Also links everyday words, such as "dog", without the support of a fact. */
  commonWords?: boolean;
}

export interface LinkResult {
  documents: number;
  mentions: number;
  /** Those whose entity is in the store. */
  linkedMentions: number;
  /** The corpus's own labels and the distant ones. */
  relations: number;
  distantRelations: number;
  /** The triples written to the `facts` folder. */
  facts?: number;
}

/** `firstPass` is the corpus as `source` reads it. Returns the count of facts. */
async function writeFacts(source: CorpusSource, firstPass: AsyncIterable<Document>, folder: string): Promise<number> {
  const passes = [firstPass, source.read('Counting phrases')].values();
  let [facts, records] = [0, 0];
  async function* graph(): AsyncGenerator<unknown> {
    for await (const record of graphOfCorpus(() => passes.next().value ?? [], source.redirects)) {
      if ('head' in record && !record.literal) facts++;
      records++;
      yield record;
    }
    if (records > 0) return;
    const remedy = 'Give an annotated corpus, such as a Wikipedia dump or DocRED';
    throw new KgError('KG_BAD_INPUT', 'The corpus marks no entity, so it implies no graph', remedy);
  }
  await publish(folder, async (draft) => {
    await mkdir(draft);
    await writeJsonLines(graph(), join(draft, 'train.jsonl'));
  });
  return facts;
}

function checkOutputs({ corpus, out, facts }: LinkOptions): void {
  if (out === undefined && facts === undefined) {
    throw new KgError('KG_USAGE', 'There is nothing to write', 'Give --out or --facts');
  }
  if (typeof out === 'string') checkOutputFile(out, corpus, '--out');
  if (facts !== undefined) checkOutputPath(facts, corpus);
  if (facts !== undefined && !isVacant(facts)) {
    throw new KgError('KG_EXISTS', `${facts} already exists`, 'Give --facts a new folder');
  }
}

async function* counted(
  documents: AsyncIterable<Document>,
  into: LinkResult,
  linker?: Linker,
): AsyncGenerator<Document> {
  for await (const document of documents) {
    const isLinked = document.entities.map(({ id }) => linker !== undefined && linker.indexOf(id) >= 0);
    into.documents++;
    into.mentions += document.mentions.length;
    into.linkedMentions += document.mentions.filter(({ entity }) => isLinked[entity]).length;
    into.relations += document.relations.length;
    into.distantRelations += document.relations.filter(({ distant }) => distant).length;
    yield document;
  }
}

/** Links raw text to a store, or reads an annotated corpus, and writes the documents or the graph that they imply. */
export async function linkCorpus(options: LinkOptions): Promise<LinkResult> {
  const { corpus, store, out, facts, commonWords, reporter, signal } = options;
  checkOutputs(options);
  const source = await openSource(corpus, options);
  if (facts !== undefined) source.needTwice('--facts');
  const result: LinkResult = { documents: 0, mentions: 0, linkedMentions: 0, relations: 0, distantRelations: 0 };
  const linker = store === undefined || out === undefined ? undefined : await loadLinker({ store, reporter, signal });
  if (facts !== undefined) {
    const documents = source.read('Gathering facts');
    result.facts = await writeFacts(source, out === undefined ? counted(documents, result) : documents, facts);
  }
  if (out !== undefined) {
    const documents = source.read(linker ? 'Linking' : 'Reading');
    const linked = linker ? linkDocuments(documents, linker, { commonWords }) : documents;
    await writeJsonLines(counted(linked, result, linker), out);
  }
  return result;
}
