import { type Document, InputError, MAX_NESTING, TOO_DEEP } from 'keplm/core';
import { MAX_LINE_BYTES, type TextFile, tooLong } from 'keplm/ingest';
import { SaxesParser } from 'saxes';
import { type WikiPage, detached, pageTitle } from './page';
import { type Namespaces, parseWikitext } from './wikitext';

const FIELDS = new Set(['title', 'ns', 'text', 'namespace']);
/** Media, files and categories: a link to one puts no words into the text. */
const HIDDEN_NAMESPACES = new Set(['-2', '6', '14']);
/** Names that are valid without being listed in a dump's header. */
const HIDDEN_NAMES = ['media', 'file', 'image', 'category', '文件', '檔案', '档案', '图像', '圖像', '分类', '分類'];

function wikiPage(fields: Record<string, string>, namespaces: Namespaces): WikiPage {
  const title = detached(fields.title ?? '');
  // Older dumps leave the target out of the <redirect> element.
  const target = fields.redirect || /^\s*#redirect\s*:?\s*\[\[([^\]|]+)/i.exec(fields.text ?? '')?.[1];
  const wikitext = target ? '' : (fields.text ?? '');
  return {
    title,
    ...(target && { redirect: detached(pageTitle(target)) }),
    get lead(): string {
      return detached(parseWikitext(wikitext.split(/^==.*==/m, 1)[0], namespaces).text);
    },
    get document(): Document {
      return { title, ...parseWikitext(wikitext, namespaces) };
    },
  };
}

/** The pages of the main namespace, each in its last revision. */
export async function* readXmlPages(file: TextFile): AsyncGenerator<WikiPage> {
  const namespaces: Namespaces = new Map(HIDDEN_NAMES.map((name) => [name, 'hidden']));
  const pages: WikiPage[] = [];
  let fields: Record<string, string> = {};
  let field: string | undefined;
  let depth = 0;
  /** Where the last element closed. The parser holds all that has come since. */
  let closed = { line: 1, position: 0 };
  const parser = new SaxesParser({ xmlns: false });
  const append = (text: string): void => void (field && (fields[field] += text));
  parser.on('text', append);
  parser.on('cdata', append);
  parser.on('opentag', ({ name, attributes }) => {
    if (++depth > MAX_NESTING) throw new InputError({ file: file.name, line: parser.line }, ...TOO_DEEP);
    if (name === 'page') fields = {};
    else if (name === 'redirect') fields.redirect = attributes.title;
    else if (name === 'namespace') fields.key = attributes.key;
    if (FIELDS.has(name)) fields[(field = name)] = '';
  });
  parser.on('closetag', ({ name }) => {
    field = undefined;
    depth--;
    closed = { line: parser.line, position: parser.position };
    if (name === 'page' && Number(fields.ns ?? 0) === 0) pages.push(wikiPage(fields, namespaces));
    if (name === 'namespace' && fields.namespace) {
      namespaces.set(fields.namespace.toLowerCase(), HIDDEN_NAMESPACES.has(fields.key) ? 'hidden' : 'shown');
    }
  });
  parser.on('error', (cause) => {
    const problem = `the XML is damaged or cut short (${cause.message.replace(/^[\d:]+ |\.$/g, '')})`;
    throw new InputError({ file: file.name, line: parser.line }, problem, 'Download or copy the file again', { cause });
  });
  let written = 0;
  for await (const block of file.checkedBlocks()) {
    const text = block.toString();
    parser.write(text);
    if ((written += text.length) - closed.position > MAX_LINE_BYTES)
      throw tooLong({ file: file.name, line: closed.line }, 'element', 'Check that its tags are closed');
    yield* pages.splice(0);
  }
  parser.close();
}
