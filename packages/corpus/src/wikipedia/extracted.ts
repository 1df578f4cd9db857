// WikiExtractor's output, as <doc> elements or as JSON Lines. With --links it holds anchors, escaped or not.
import { unescape } from 'node:querystring';
import { decodeHTMLStrict } from 'entities';
import { type Document, InputError } from 'keplm/core';
import { BadRow, MAX_LINE_BYTES, type TextFile, tooLong } from 'keplm/ingest';
import { DocumentBuilder } from '../document-builder';
import { type Fields, asText } from '../formats/fields';
import { parseLines } from '../formats/lines';
import { type WikiPage, detached, leadsElsewhere, pageTitle } from './page';

const ANCHOR = /<a href="([^"<>\n]*)">([^<\n]*)<\/a>/g;
/** WikiExtractor writes a heading as a few words and a full stop, unless it was asked to mark them. */
const HEADING = /\n(?:Section::::|## |(?:[^\s.,，。]{1,20} ){0,4}[^\s.,，。]{1,20}\.\n)/;

export function extractedDocument(title: string, body: string): Document {
  const lines = decodeHTMLStrict(body)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const text = lines.slice(lines[0] === title ? 1 : 0).join('\n');
  const builder = new DocumentBuilder();
  let done = 0;
  for (const { 0: whole, 1: href, 2: label, index } of text.matchAll(ANCHOR)) {
    builder.append(text.slice(done, index));
    const target = unescape(href);
    const id = leadsElsewhere(target) || target.includes('//') ? '' : pageTitle(target);
    if (id) builder.appendMention(label, { id, name: id });
    else builder.append(label);
    done = index + whole.length;
  }
  builder.append(text.slice(done));
  return { title, ...builder.document };
}

const extractedPage = (title: string, body: string): WikiPage => ({
  title: detached(title),
  get lead(): string {
    return detached(this.document.text.split(HEADING, 1)[0]);
  },
  get document(): Document {
    return extractedDocument(title, body);
  },
});

export const extractedJsonPage = ({ title, text }: Fields): WikiPage =>
  extractedPage(asText(title, '"title"'), asText(text, '"text"'));

export async function* readExtractedPages(file: TextFile): AsyncGenerator<WikiPage> {
  let open: { title: string; lines: string[]; line: number; size: number } | undefined;
  yield* parseLines(file, (line) => {
    if (!open) {
      const title = /^<doc .*?title="(.*)">$/.exec(line.trim())?.[1];
      if (title !== undefined) open = { title: decodeHTMLStrict(title), lines: [], line: file.line, size: 0 };
      else if (/\S/.test(line)) throw new BadRow('this line is outside any <doc>', 'Remove it, or pass --format text');
    } else if (line.trim() === '</doc>') {
      const page = extractedPage(open.title, open.lines.join('\n'));
      open = undefined;
      return page;
    } else if ((open.size += line.length + 1) > MAX_LINE_BYTES) {
      throw tooLong({ file: file.name, line: open.line }, '<doc>', 'Check that it ends with </doc>');
    } else open.lines.push(line);
    return undefined;
  });
  if (open) throw new InputError({ file: file.name, line: open.line }, 'this <doc> never ends', 'Copy the file again');
}
