import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { InputError, KgError, notFound, range, type Document, type Random } from 'keplm/core';
import {
  checkedExamples,
  factualKnowledge,
  linguisticKnowledge,
  type Knowledge,
  type KnowledgeData,
  type KnowledgeExample,
  type List,
} from 'keplm/zoo';
import type { DocumentList, DocumentSplit } from '../linking/with-documents';

/** `factual`, `linguistic`, the path of a CommonJS file that exports a `Knowledge`, or one itself. */
export type KnowledgeSource = string | Knowledge;

/** An example in the guise of a document, which is what a corpus spools, fingerprints and splits. */
interface Carrier extends Document {
  kind: number;
  example: KnowledgeExample;
}

const BUILT_IN = [factualKnowledge, linguisticKnowledge];
const NEEDS: Record<string, string> = {
  factual: 'Give a --corpus with relations, such as FewRel, or text and a --store with facts about what it names',
  linguistic: 'Give a --corpus in CoNLL-U, with heads',
};
/** Nothing else is taken for code. */
const CODE_FILE = /\.c?js$/;

const isKnowledge = (value?: Partial<Knowledge>): value is Knowledge =>
  typeof value?.name === 'string' && value.name !== '' && typeof value.examples === 'function';

function requireKnowledge(file: string): Knowledge {
  if (!existsSync(file))
    throw new KgError('KG_NOT_FOUND', `There is no file ${file}`, 'Check the path after --knowledge');
  const remedy = 'Write module.exports = { name, examples(document) }';
  let exported: Partial<Knowledge> & { default?: Partial<Knowledge> };
  try {
    exported = createRequire(resolve(file))(resolve(file));
  } catch (cause) {
    throw new InputError({ file }, `this file cannot be loaded (${String(cause).split('\n')[0]})`, remedy, { cause });
  }
  const knowledge = [exported, exported?.default].find(isKnowledge);
  if (!knowledge) throw new InputError({ file }, 'this file exports no kind of knowledge', remedy);
  return knowledge;
}

function knowledgeOf(source: KnowledgeSource): Knowledge {
  if (typeof source !== 'string') {
    if (isKnowledge(source)) return source;
    throw new KgError(
      'KG_USAGE',
      'This is no kind of knowledge',
      'Give an object with a name and an examples function',
    );
  }
  const found = CODE_FILE.test(source) ? requireKnowledge(source) : BUILT_IN.find(({ name }) => name === source);
  if (found) return found;
  const names = BUILT_IN.map(({ name }) => name);
  const { problem, remedy } = notFound('knowledge', source, names, `Give ${names.join(', ')} or a .js file`);
  throw new KgError('KG_USAGE', problem, remedy);
}

/** The kinds of knowledge of one run, which share a corpus. */
export class Syllabus {
  readonly kinds: Knowledge[];
  /** Of the examples so far, and the UTF-8 bytes of their texts. */
  readonly size = { examples: 0, bytes: 0 };
  private readonly makers: ((document: Document) => KnowledgeExample[])[];

  constructor(sources: readonly KnowledgeSource[]) {
    this.kinds = sources.map(knowledgeOf);
    this.makers = this.kinds.map(checkedExamples);
    if (new Set(this.names).size < sources.length)
      throw new KgError('KG_USAGE', '--knowledge names one kind twice', 'Give each once');
  }

  get names(): string[] {
    return this.kinds.map(({ name }) => name);
  }

  /** What to say of a corpus that has no example. */
  get remedy(): string {
    return this.names.map(remedyFor).join('. ');
  }

  cut(document: Document): Document[] {
    return this.makers.flatMap((make, kind) =>
      make(document).map((example): Carrier => {
        this.size.examples++;
        this.size.bytes += Buffer.byteLength('words' in example ? example.words.join(' ') : example.text);
        return { text: '', entities: [], mentions: [], relations: [], kind, example };
      }),
    );
  }

  /** Each kind's examples, those for training in a random order and at most `limit`. */
  divide(split: Pick<DocumentSplit, 'training' | 'valid'>, random: Random, limit?: number): KnowledgeData[] {
    const carrier = (documents: DocumentList, at: number): Carrier => documents.get(at) as Carrier;
    const listOf = (documents: DocumentList, places: Int32Array): List<KnowledgeExample> => ({
      length: places.length,
      get: (index) => carrier(documents, places[index]).example,
    });
    return this.kinds.map((knowledge, kind) => {
      const [training, valid] = [split.training, split.valid].map((documents) =>
        range(documents.length).filter((at) => this.kinds.length === 1 || carrier(documents, at).kind === kind),
      );
      const none = (what: string): string => `No ${what} example of the knowledge "${knowledge.name}" was found`;
      if (training.length === 0) throw new KgError('KG_BAD_INPUT', none('training'), remedyFor(knowledge.name));
      if (valid.length === 0) throw new KgError('KG_BAD_INPUT', none('held-out'), 'Give a --valid that has some');
      const chosen = random.shuffle(training).subarray(0, limit);
      return { knowledge, training: listOf(split.training, chosen), valid: listOf(split.valid, valid) };
    });
  }
}

function remedyFor(name: string): string {
  return Object.hasOwn(NEEDS, name) ? NEEDS[name] : `Give a --corpus of which "${name}" makes examples`;
}
