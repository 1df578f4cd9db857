// The optional fourth column of a table. It holds a benchmark's true-or-false label, or what an export must say
// about a row for it to import back the same.
import { SPLITS, type Split } from 'keplm/core';
import type { Place } from './collector';

export interface Flags extends Place {
  /** The fields use backslash escapes. */
  escaped: boolean;
}

/** Undefined where the text is no list of flags. */
export function parseFlags(text: string, { split, role }: Place): Flags | undefined {
  const flags = { split, role, escaped: false };
  if (text === '' || text === ' ') return flags;
  for (const word of text.toLowerCase().split(' ')) {
    if (word === '' || word === '1' || word === 'true') continue;
    if (word === '-1' || word === '0' || word === 'false' || word === 'negative') flags.role = 'negative';
    else if (word === 'literal') flags.role = 'literal';
    else if (word === 'escaped') flags.escaped = true;
    else if (word === 'dev') flags.split = 'valid';
    else if (SPLITS.includes(word as Split)) flags.split = word as Split;
    else return undefined;
  }
  return flags;
}

export function formatFlags({ split, role }: Place, escaped = false): string {
  if (split === 'train' && role === 'fact' && !escaped) return '';
  return [split !== 'train' && split, role !== 'fact' && role, escaped && 'escaped'].filter(Boolean).join(' ');
}

const ESCAPES: Record<string, string | undefined> = { '\t': 't', '\n': 'n', '\r': 'r', '\0': '0' };
/** `\e` stands for nothing: it keeps a first row from reading as a header. */
const UNESCAPES: Record<string, string | undefined> = { t: '\t', n: '\n', r: '\r', 0: '\0', e: '' };

export const escapeField = (text: string): string =>
  text.replace(/[\\\t\n\r\0\ufeff]/g, (char) => `\\${ESCAPES[char] ?? char}`);

export const unescapeField = (text: string): string =>
  text.replace(/\\(.)/gs, (_, char: string) => UNESCAPES[char] ?? char);
