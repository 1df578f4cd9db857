// What a file's name says about it, in the layouts that benchmarks and dumps are published in.
import { basename } from 'node:path';
import type { Split } from 'keplm/core';
import type { Format } from './formats';

export interface NameHints {
  /** In lower case, without its dot or a compression ending. */
  extension: string;
  format?: Format;
  split?: Split;
  negative?: boolean;
  /** Long descriptions, which a folder gives only when asked. */
  long?: boolean;
  /** Says nothing that the other files do not. */
  ignorable?: boolean;
}

/** In reading order: where two files name one id, the later wins. */
const TEXT_FILES: [stem: RegExp, format: Format][] = [
  [/^(entity2wikidata|entity2types|entities(\.[a-z]{2})?)\.json$/, 'entity-json'],
  [/^(relation2label|relations(\.[a-z]{2})?)\.json$/, 'relation-json'],
  [/^wikidata5m_entity\./, 'aliases'],
  [/^wikidata5m_relation\./, 'relation-aliases'],
  [/^(m2e|mention2ent(ity)?)\.(txt|tsv)$/, 'mentions'],
  [/^(entity2(text|label|name)|entity_text(\.\w+)?)\.(txt|tsv)$/, 'names'],
  [/^relation2(text|label|name)\.(txt|tsv)$/, 'relation-names'],
  [/^entity2types?\.(txt|tsv)$/, 'types'],
  [/^(entity2(definition|description|textlong)\.(txt|tsv)$|wikidata5m_text\.)/, 'descriptions'],
];
const SPLIT_FILE = /(?:^|[_.-])(train|valid|validation|val|dev|test)(2id)?([_.-]neg(?:atives?)?)?(?:\.[a-z]+)?$/;
const IGNORABLE =
  /^(\.|(readme|licen[sc]e)(\.|$)|(entities|relations)\.(txt|dict)$|(entity|relation)(2id\.txt|_ids\.del)$|relation2template)/;

export const DATA_EXTENSIONS = new Set('tsv txt csv jsonl ndjson json nt ttl spo kb dat'.split(' '));

export const plainName = (path: string): string =>
  basename(path)
    .toLowerCase()
    .replace(/\.(gz|bz2)$/, '');

/** -1 for a file that is not known to hold text. */
export const textFileOrder = (path: string): number => TEXT_FILES.findIndex(([stem]) => stem.test(plainName(path)));

export function nameHints(path: string): NameHints {
  const name = plainName(path);
  const extension = /\.([^.]+)$/.exec(name)?.[1] ?? '';
  if (IGNORABLE.test(name)) return { extension, ignorable: true };
  const format = TEXT_FILES[textFileOrder(path)]?.[1];
  if (format) return { extension, format, long: name.startsWith('entity2textlong') };
  const [, word, numbered, negative] = SPLIT_FILE.exec(name) ?? [];
  if (!word) return { extension };
  const split = word === 'train' || word === 'test' ? word : 'valid';
  return { extension, split, negative: Boolean(negative), format: numbered ? 'openke' : undefined };
}

export const holdsJson = (path: string): boolean => /\.(nd)?jsonl?$/.test(plainName(path));
