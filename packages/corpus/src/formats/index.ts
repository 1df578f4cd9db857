import { type Document, KgError } from 'keplm/core';
import { type TextFile, holdsJson } from 'keplm/ingest';
import { plainDocument } from '../document-builder';
import { readExtractedPages } from '../wikipedia/extracted';
import type { WikiPage } from '../wikipedia/page';
import { readXmlPages } from '../wikipedia/xml';
import { readConllu } from './conllu';
import { parseEasyNlpLine } from './easynlp';
import { readJsonDocuments } from './json';
import { documentPerLine, parseMarkedText } from './lines';
import { readTableDocuments, textSheetOf } from './table';

interface DocumentFormat {
  /** Whether a file that starts so, less its leading blanks, is in this format. */
  start?: RegExp;
  read(file: TextFile): AsyncGenerator<Document>;
}

async function* articles(pages: AsyncIterable<WikiPage>): AsyncGenerator<Document> {
  for await (const page of pages) if (page.redirect === undefined) yield page.document;
}

/** The first that fits a file reads it. */
const FORMATS = {
  'wikipedia-xml': { start: /^(<\?xml[^>]*>\s*)?<(mediawiki|page)[\s>]/, read: (file) => articles(readXmlPages(file)) },
  wikiextractor: { start: /^<doc [^>\n]*title="/, read: (file) => articles(readExtractedPages(file)) },
  easynlp: {
    // On any early line, so that a title above the dicts is an error and does not turn them into prose.
    start: /^\{\s*['‘’“”]text['‘’“”]\s*:|(^|\n)\{.*repla?ced_entity_id['"‘’“”]\s*:/,
    read: documentPerLine(parseEasyNlpLine),
  },
  json: { start: /^(\[\s*\]\s*$|(\[\s*)?\{\s*["}])/, read: readJsonDocuments },
  conllu: { start: /^(#.*\n+)*1(-\d+)?(\t[^\t\n]*){9}/, read: readConllu },
  table: { read: readTableDocuments },
  // Marks may first appear anywhere in a file, and a line without them is plain text.
  marked: { read: documentPerLine(parseMarkedText) },
  text: { read: documentPerLine(plainDocument) },
} satisfies Record<string, DocumentFormat>;

export type CorpusFormat = keyof typeof FORMATS;
const CORPUS_FORMATS = Object.keys(FORMATS) as CorpusFormat[];

export function recogniseFormat(file: TextFile): CorpusFormat {
  const start = file.sample.join('\n').trimStart();
  const known = CORPUS_FORMATS.find((format) => (FORMATS[format] as DocumentFormat).start?.test(start));
  // Damaged JSON must be an error, and not prose.
  return known ?? (holdsJson(file.name) ? 'json' : textSheetOf(file) ? 'table' : 'marked');
}

export function readFormat(file: TextFile, format: CorpusFormat): AsyncGenerator<Document> {
  if (CORPUS_FORMATS.includes(format)) return FORMATS[format].read(file);
  throw new KgError('KG_USAGE', `There is no corpus format "${format}"`, `Use ${CORPUS_FORMATS.join(', ')}`);
}
