// Wikitext to prose with the place of each link, which the libraries that parse it do not report.
import { decodeHTMLStrict } from 'entities';
import type { Document } from 'keplm/core';
import { DocumentBuilder } from '../document-builder';
import { leadsElsewhere, pageTitle } from './page';

/** By lower-case name: whether a link into that namespace leaves its label in the text. */
export type Namespaces = Map<string, 'hidden' | 'shown'>;

/** Noncharacters, which stand round a link while the text is cleaned: OPEN number LABEL label CLOSE. */
const [OPEN, LABEL, CLOSE] = ['\ufdd0', '\ufdd1', '\ufdd2'];
const MARKS = /[\ufdd0-\ufdd2]/g;
const MARKED_LINK = /\ufdd0(\d+)\ufdd1([^\ufdd0\ufdd2]*)\ufdd2/;
/** MediaWiki's own limit is 100. */
const MAX_DEPTH = 100;

const NOT_PROSE =
  /<!--|<(ref|references|math|chem|ce|gallery|imagemap|timeline|score|graph|hiero|source|syntaxhighlight|pre|table|mapframe)(?:\s[^<>]*)?>/gi;

/** Drops comments, and the elements whose content is not prose. */
function dropElements(text: string): string {
  const neverClosed = new Set<string>();
  let [kept, done] = ['', 0];
  for (const { 0: opening, 1: tag, index } of text.matchAll(NOT_PROSE)) {
    if (index < done) continue;
    kept += text.slice(done, index);
    done = index + opening.length;
    const pattern = tag ? `</${tag.toLowerCase()}\\s*>` : '-->';
    if (opening.endsWith('/>') || neverClosed.has(pattern)) continue;
    const closing = new RegExp(pattern, 'gi');
    closing.lastIndex = done;
    if (closing.test(text)) done = closing.lastIndex;
    else neverClosed.add(pattern);
  }
  return kept + text.slice(done);
}

/** Replaces bracketed stretches, the innermost first. `brackets` captures an opening one. A lone one is dropped. */
function replaceNested(text: string, brackets: RegExp, replace: (inside: string) => string): string {
  const outer: string[] = [];
  let [current, done] = ['', 0];
  for (const { 0: bracket, 1: opening, index } of text.matchAll(brackets)) {
    current += text.slice(done, index);
    done = index + bracket.length;
    if (opening && outer.length < MAX_DEPTH) {
      outer.push(current);
      current = '';
    } else if (!opening && outer.length > 0) current = outer.pop() + replace(current);
  }
  return outer.join('') + current + text.slice(done);
}

const INLINE_TEMPLATE =
  /^\s*(lang|transl|nowrap|nobr|small|nihongo|convert|cvt|as of|ndash|snd|mdash|nbsp)\s*(?:\||$)/i;

/** The words of the commonest templates that stand inside a sentence. Any other leaves nothing. */
function templateText(inside: string): string {
  const name = INLINE_TEMPLATE.exec(inside)?.[1].toLowerCase();
  if (!name) return '';
  const values = inside.split('|').filter((value, at) => at > 0 && !value.includes('='));
  if (name === 'lang' || name === 'transl') return values.at(-1) ?? '';
  if (name === 'convert' || name === 'cvt')
    return values.slice(0, /^\d/.test(values[2]) && /^(to|and|or|by|[-–x])$/.test(values[1]) ? 4 : 2).join(' ');
  if (name === 'as of') return `${inside.includes('lc=') ? 'as' : 'As'} of ${values[0] ?? ''}`;
  return { ndash: '–', snd: ' – ', mdash: '—', nbsp: ' ' }[name] ?? values[0] ?? '';
}

function linkText(inside: string, namespaces: Namespaces, targets: string[]): string {
  const bar = inside.indexOf('|');
  const written = (bar < 0 ? inside : inside.slice(0, bar)).trim();
  const target = written.replace(/^:/, '');
  const namespace = namespaces.get(/^([^:]*):/.exec(target)?.[1].trim().toLowerCase() ?? '');
  const isElsewhere = namespace !== undefined || leadsElsewhere(target);
  // Without a leading colon, these place a picture, a category or a link to another language.
  const isHidden = namespace === 'hidden' || (isElsewhere && !namespace && bar < 0 && !/^wik/i.test(target));
  if (isHidden && target === written) return '';
  const label = (bar < 0 ? '' : inside.slice(bar + 1)) || target;
  const title = isElsewhere || /[\ufdd0\n{]/.test(target) ? '' : pageTitle(decodeHTMLStrict(target));
  return title && !/[\ufdd0\n]/.test(label) ? `${OPEN}${targets.push(title) - 1}${LABEL}${label}${CLOSE}` : label;
}

/** Drops headings, lists and what is left of tables, and joins the lines of each paragraph. */
function paragraphs(text: string): string {
  return text
    .replace(/^(?:[=*#;|!]|----).*/gm, '')
    .replace(/^:+(.*)/gm, '\n$1\n')
    .replace(/[^\S\n]{2,}|[^\S\n ]/g, ' ')
    .split(/\n ?\n/)
    .map((paragraph) =>
      paragraph
        .replace(/\s{2,}|\n/g, ' ')
        // Dropped templates leave their punctuation behind, as in "Albedo ( ; ) is".
        .replace(/([(（])[ ,;，；]+/g, '$1')
        .replace(/ ?[(（][)）]| (?=[,.;)](?: |$))/g, '')
        .trim(),
    )
    .filter((paragraph) => /[\p{L}\p{N}]/u.test(paragraph))
    .join('\n');
}

export function parseWikitext(wikitext: string, namespaces: Namespaces): Document {
  const targets: string[] = [];
  let text = dropElements(wikitext.replace(MARKS, ''));
  // Links go first, so that the bar in one does not divide a template's values.
  text = replaceNested(text, /(\[\[)|\]\](?!\](?!\]))/g, (inside) => linkText(inside, namespaces, targets));
  text = replaceNested(text, /(\{\{)|\}\}/g, templateText);
  text = replaceNested(text, /^[ :]*(\{\|)|^ *\|\}/gm, () => '');
  text = text
    // Letters that follow a link are part of it, as in [[bus]]es.
    .replace(/\ufdd2([a-z]+)/g, `$1${CLOSE}`)
    .replace(/\[(?:https?:)?\/\/[^\s[\]]*(?: ([^[\]\n]*))?\]/g, '$1')
    // Chinese Wikipedia gives a spelling for each region. The first is taken.
    .replace(/-\{(?:[A-Z]\|)?(?:zh[-a-z]*:([^;{}]*)(?:;[^{}]*)?|([^{}]*))\}-/g, '$1$2')
    .replace(/<br\s*\/?>|&nbsp;/gi, ' ')
    .replace(/<\/?[a-z][a-z\d]*(?:\s[^<>]*)?\/?>|'{2,}|__[A-Z]+__/gi, '');
  const builder = new DocumentBuilder();
  const plain = (part: string): string => decodeHTMLStrict(part.replace(/\ufdd0\d*|[\ufdd1\ufdd2]/g, ''));
  const parts = paragraphs(text).split(MARKED_LINK);
  for (let at = 0; at < parts.length; at += 3) {
    builder.append(plain(parts[at]));
    const id = targets[Number(parts[at + 1])];
    if (id !== undefined) builder.appendMention(plain(parts[at + 2]), { id, name: id });
  }
  return builder.document;
}
