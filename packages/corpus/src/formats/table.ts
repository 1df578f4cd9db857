// A spreadsheet's table with a text in each row.
import { type Document, InputError } from 'keplm/core';
import { type Sheet, type TextFile, findSheet, isBlank, readSheet } from 'keplm/ingest';
import { located, parseMarkedText } from './lines';

/** As `columnKey` spells them, the likeliest first. */
const TEXT_COLUMNS = ['text', 'texta', 'sentence', 'content', 'document', 'body', 'abstract', 'description', '文本'];

const textColumn = (keys: string[]): number | undefined =>
  TEXT_COLUMNS.map((name) => keys.indexOf(name)).find((at) => at >= 0);

/** Prose is full of commas, so only a file's name can make them separators. */
export const textSheetOf = (file: TextFile): Sheet | undefined =>
  findSheet(file, (keys) => textColumn(keys) !== undefined, ['\t']);

/** Each row's text, blank ones too. */
export async function* readTextColumn(file: TextFile): AsyncGenerator<{ text: string; line: number }> {
  const sheet = textSheetOf(file) ?? { separator: '\t', isQuoted: false, keys: [], headerLine: 0 };
  const [column, width] = [textColumn(sheet.keys) ?? 0, sheet.keys.length || 1];
  for await (const rows of readSheet(file, sheet)) {
    for (const { cells, line } of rows) {
      if (!isBlank(cells.slice(width))) {
        const problem = `this row has ${cells.length} fields, and ${sheet.keys.length > 0 ? `the header ${width}` : 'no header calls one "text"'}`;
        const remedy =
          'Name the column "text" and quote each text that holds the separator, or save plain lines as .txt';
        throw new InputError({ file: file.name, line }, problem, remedy);
      }
      yield { text: cells[column] ?? '', line };
    }
  }
}

export async function* readTableDocuments(file: TextFile): AsyncGenerator<Document> {
  for await (const { text, line } of readTextColumn(file)) {
    try {
      yield parseMarkedText(text);
    } catch (error) {
      throw located(error, file.name, line);
    }
  }
}
