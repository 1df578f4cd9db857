import { type Document, InputError, type TextSpan, type Word } from 'keplm/core';
import { BadRow, type TextFile, excerpt } from 'keplm/ingest';
import { DocumentBuilder } from '../document-builder';
import { parseLines } from './lines';

const [ID, FORM, TAG, HEAD, MISC, COLUMNS] = [0, 1, 3, 6, 9, 10];
/** Some treebanks name one document for a whole file, which would then have to fit in memory. */
const MAX_SENTENCES = 1000;
const MAX_WORDS = 10_000;

interface Sentence {
  rows: { cells: string[]; line: number }[];
  /** The id of the document that it opens, which may be empty. */
  opens?: string;
}

const noSpaceAfter = (cells: string[]): boolean => cells[MISC].includes('SpaceAfter=No');

async function* readSentences(file: TextFile): AsyncGenerator<Sentence> {
  let sentence: Sentence = { rows: [] };
  yield* parseLines(file, (line) => {
    if (line.startsWith('#')) sentence.opens ??= /^#\s*newdoc\b(?:\s*id\s*=)?(.*)/.exec(line)?.[1].trim();
    else if (/\S/.test(line)) {
      const cells = line.split('\t');
      if (cells.length < COLUMNS) {
        throw new BadRow(`expected ${COLUMNS} tab-separated fields, found ${cells.length}`, 'Write _ in an empty one');
      }
      // A decimal id is an elided word, which is not in the text.
      if (!cells[ID].includes('.')) sentence.rows.push({ cells, line: file.line });
      if (sentence.rows.length > MAX_WORDS)
        throw new BadRow(`this sentence has over ${MAX_WORDS} words`, 'Put a blank line after each sentence');
    } else if (sentence.rows.length > 0) {
      const finished = sentence;
      sentence = { rows: [] };
      return finished;
    }
    return undefined;
  });
  if (sentence.rows.length > 0) yield sentence;
}

function appendSentence(builder: DocumentBuilder, { rows }: Sentence, file: string): void {
  const words: Word[] = (builder.document.words ??= []);
  const sentences: TextSpan[] = (builder.document.sentences ??= []);
  const plain = rows.filter(({ cells }) => !cells[ID].includes('-'));
  const joinsNext = plain.map(({ cells }) => noSpaceAfter(cells));
  for (const { cells } of rows.filter((row) => row.cells[ID].includes('-'))) {
    const [from, to] = cells[ID].split('-').map(Number);
    // "do" and "n't" spell "don't". "de" and "le" do not spell "du", so they stay apart.
    const spelled = plain.slice(from - 1, to).map((row) => row.cells[FORM]);
    joinsNext.fill(spelled.join('') === cells[FORM], from - 1, to - 1).fill(noSpaceAfter(cells), to - 1, to);
  }
  const first = words.length;
  plain.forEach(({ cells, line }, at) => {
    if (Number(cells[ID]) !== at + 1) {
      const problem = `expected word ${at + 1}, found ${excerpt(cells[ID])}`;
      throw new InputError({ file, line }, problem, 'Number the words from 1, with a blank line after each sentence');
    }
    if (words.length > 0 && !joinsNext[at - 1]) builder.append(' ');
    const word: Word = builder.append(cells[FORM]);
    if (cells[HEAD] !== '_') {
      const head = Number(cells[HEAD]);
      if (!/^\d+$/.test(cells[HEAD]) || head > plain.length) {
        const problem = `the head ${excerpt(cells[HEAD])} is no word of this sentence`;
        throw new InputError({ file, line }, problem, `Write 1 to ${plain.length}, or 0 for the root`);
      }
      word.head = head === 0 ? -1 : first + head - 1;
    }
    if (cells[TAG] !== '_') word.tag = cells[TAG];
    words.push(word);
  });
  if (plain.length > 0) sentences.push({ start: words[first].start, end: builder.document.text.length });
}

/** A document for each `# newdoc`. Without those, each sentence is one. */
export async function* readConllu(file: TextFile): AsyncGenerator<Document> {
  let builder: DocumentBuilder | undefined;
  let title: string | undefined;
  for await (const sentence of readSentences(file)) {
    const isFull = title === undefined || builder?.document.sentences?.length === MAX_SENTENCES;
    if (!builder || isFull || sentence.opens !== undefined) {
      if (builder) yield builder.document;
      builder = new DocumentBuilder();
      title = sentence.opens ?? title;
      if (title) builder.document.title = title;
    }
    appendSentence(builder, sentence, file.name);
  }
  if (builder) yield builder.document;
}
