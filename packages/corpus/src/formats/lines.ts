import { type Document, InputError } from 'keplm/core';
import { BadRow, type TextFile } from 'keplm/ingest';
import { DocumentBuilder } from '../document-builder';

export const ENTITY_MARK = '[ENT]';

/** Turns what a record's parser throws into an error that says where the record is. */
export function located(error: unknown, file: string, line: number, prefix = ''): unknown {
  return error instanceof BadRow ? new InputError({ file, line }, prefix + error.problem, error.remedy) : error;
}

/** Whatever `parse` makes of each line, blank ones too. It returns undefined to go on, and may throw a `BadRow`. */
export async function* parseLines<Item>(
  file: TextFile,
  parse: (line: string) => Item | undefined,
): AsyncGenerator<Item> {
  try {
    for await (const block of file.blocks()) {
      for (const line of file.linesOf(block)) {
        const item = parse(line);
        if (item !== undefined) yield item;
      }
    }
  } catch (error) {
    throw located(error, file.name, file.line);
  }
}

/** A reader of a document a line, which passes over blank lines. */
export const documentPerLine =
  (parse: (line: string) => Document) =>
  (file: TextFile): AsyncGenerator<Document> =>
    parseLines(file, (line) => (/\S/.test(line) ? parse(line) : undefined));

/** `[ENT]` opens and closes each mention. */
export function parseMarkedText(marked: string): Document {
  const parts = marked.split(ENTITY_MARK);
  if (parts.length % 2 === 0) {
    throw new BadRow(`an ${ENTITY_MARK} mark has no partner`, 'Put one before and one after each mention');
  }
  const builder = new DocumentBuilder();
  parts.forEach((part, at) => (at % 2 ? builder.appendMention(part, { name: part.trim() }) : builder.append(part)));
  return builder.document;
}
