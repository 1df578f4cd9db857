// A kind of knowledge is a way to make labelled examples of documents. One head and one loss serve every kind.
import { KgError, type Document, type TextSpan } from 'keplm/core';

/** One label for a text, read at its first token, or for one or two marked stretches, read at their markers. */
export interface LabelledText {
  text: string;
  marks?: TextSpan[];
  label: string;
}

/** A label for each word, read at its first piece. A word with `null` is only context. */
export interface LabelledWords {
  words: string[];
  labels: (string | null)[];
}

export type KnowledgeExample = LabelledText | LabelledWords;

export interface Knowledge {
  /** Kept in the adapter's file. */
  name: string;
  /** All of one form: words, or texts with the same number of marks. */
  examples(document: Document): Iterable<KnowledgeExample>;
  /** For words: whether a label is possible at this place of a sentence of `length` words. By default all are. */
  allows?(label: string, word: number, length: number): boolean;
}

export const labelsOfExample = (example: KnowledgeExample): string[] =>
  'words' in example ? example.labels.filter((label) => label !== null) : [example.label];

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

function faultOf(example: KnowledgeExample): string | undefined {
  if (typeof example !== 'object' || example === null) return 'is no object';
  if ('words' in example) {
    const { words, labels } = example;
    if (!Array.isArray(words) || !words.every(isText)) return 'has words that are not a list of texts';
    if (!Array.isArray(labels) || labels.length !== words.length) return 'has not one label for each word';
    return labels.every((label) => isText(label ?? 'none')) ? undefined : 'has a label that is neither text nor null';
  }
  const { text, label, marks = [] } = example;
  if (!isText(text) || !isText(label)) return 'lacks a text or a label';
  if (!Array.isArray(marks) || marks.length > 2) return 'has marks that are not a list of one or two';
  const inText = (mark?: TextSpan): boolean =>
    !!mark && mark.start >= 0 && mark.start < mark.end && mark.end <= text.length;
  return marks.every(inText) ? undefined : 'has a mark that is no stretch of its text';
}

/** `knowledge.examples`, checked since a user may have written it, and less the examples that have no label. */
export function checkedExamples(knowledge: Knowledge): (document: Document) => KnowledgeExample[] {
  const refuse = (problem: string, cause?: unknown): never => {
    const remedy = 'Mend its examples function; docs/k-adapter.md gives the forms';
    throw new KgError('KG_BAD_INPUT', `The knowledge "${knowledge.name}" ${problem}`, remedy, { cause });
  };
  let firstForm: string | undefined;
  return (document) => {
    const where = (): string => `for the document ${JSON.stringify((document.title ?? document.text).slice(0, 60))}`;
    let examples: KnowledgeExample[];
    try {
      examples = [...knowledge.examples(document)];
    } catch (cause) {
      return refuse(`failed ${where()}: ${String(cause)}`, cause);
    }
    return examples.flatMap((example): KnowledgeExample[] => {
      const fault = faultOf(example);
      if (fault) refuse(`gave an example ${where()} that ${fault}`);
      const form = 'words' in example ? 'words' : `${example.marks?.length ?? 0} marks`;
      if (form !== (firstForm ??= form)) refuse(`gave an example with ${form} ${where()}, after one with ${firstForm}`);
      if ('words' in example)
        return example.labels.some(isText)
          ? [{ words: example.words, labels: example.labels.map((label) => label ?? null) }]
          : [];
      return [
        { text: example.text, marks: example.marks?.map(({ start, end }) => ({ start, end })), label: example.label },
      ];
    });
  };
}
