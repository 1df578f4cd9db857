import { KgError } from 'keplm/core';
import { holdsJson, nameHints, plainName } from './file-names';
import { FORMAT_SYNONYMS, type Format, READERS } from './formats';
import { quotesEveryCell } from './formats/cells';
import { findSeparator, headerSeparator } from './formats/separator';
import { resemblesHeader } from './formats/table';

const RDF_TERM = String.raw`(<[^<>\s]*>|_:[^\s<]+)`;
const N_TRIPLE = new RegExp(String.raw`^\s*${RDF_TERM}\s*<[^<>\s]*>\s*(${RDF_TERM}|".*)\s*\.\s*(#.*)?$`, 's');
const WORDNET_GLOSS = /^\d{8}\t[^\t]+, /;

/** A row that only CN-DBpedia would hold. */
export const CN_DBPEDIA_ROW = /^[^\t]+\t(Baidu(CARD|TAG)\t[^\t]*|\p{Script=Han}[^\t]*\t[^\t]*<\/a>[^\t]*)$/u;

export function parseFormat(word: string): Format {
  const name = word.toLowerCase();
  const format = Object.hasOwn(READERS, name) ? (name as Format) : FORMAT_SYNONYMS.get(name);
  if (format) return format;
  throw new KgError('KG_USAGE', `There is no format called "${word}"`, `Use one of ${Object.keys(READERS).join(', ')}`);
}

function isWholeJson(line: string): boolean {
  try {
    return typeof JSON.parse(line) === 'object';
  } catch {
    return false;
  }
}

function isWikidata([first = '', second = '']: string[]): boolean {
  // An entity's line may be longer than the sample, so only its first keys are sure to be seen.
  const entity = first.trim() === '[' ? second : first;
  return (
    /^\s*\{.*"(id":\s*"[QP]\d|type":\s*"(item|property))/s.test(entity) &&
    /"(labels|claims|descriptions|sitelinks|aliases)":\s*\{|"(labels|claims)":\s*\[\]/.test(entity) &&
    !entity.includes('\t')
  );
}

function recogniseJson(lines: string[], extension: string): Format {
  if (/^\s*\[\s*([[{\]]|$)/.test(lines[0])) return 'json';
  if (extension === 'jsonl' || extension === 'ndjson') return 'jsonl';
  if (!isWholeJson(lines[0])) return 'json';
  // A whole document may stand on one line, too.
  return lines.length === 1 && /^\s*\{[^:]*:\s*[[{]/.test(lines[0]) ? 'json' : 'jsonl';
}

function recogniseTable(lines: string[], name: string, extension: string): Format {
  const separator = findSeparator(lines);
  if (/^"?实体"?[,;\t]"?属性"?[,;\t]"?值"?$/.test(lines[0])) return 'ownthink';
  if ((headerSeparator(lines) ?? '\t') !== '\t') return 'csv';
  if (separator === undefined) return extension === 'csv' ? 'csv' : 'tsv';
  if (separator !== '\t') return extension !== 'csv' && lines.some((line) => line.includes('\t')) ? 'tsv' : 'csv';
  if (name.startsWith('baike_triples') || lines.some((line) => CN_DBPEDIA_ROW.test(line))) return 'cn-dbpedia';
  // Quotes around every cell, or around a header's names, show that the writer of this table quotes its fields.
  const quotedNames = lines[0].split('\t').map((cell) => /^"(.*)"$/.exec(cell)?.[1] ?? '');
  return resemblesHeader(quotedNames) || lines.every(quotesEveryCell) ? 'csv' : 'tsv';
}

/** The format of a file, from its name and its first lines. */
export function recognise(path: string, sample: string[]): Format {
  const { format, extension } = nameHints(path);
  const lines = sample.filter((line) => /\S/.test(line));
  if (isWikidata(lines)) return 'wikidata';
  if (format === 'names' && lines.slice(0, 20).every((line) => WORDNET_GLOSS.test(line))) return 'glosses';
  if (format) return format;
  if (extension === 'ttl') return 'turtle';
  if (extension === 'nt') return 'ntriples';
  if (lines.length === 0) return 'tsv';

  const [first] = lines;
  const isTable = ['tsv', 'csv', 'spo'].includes(extension) || /^[^\t]+\t[^\t]+\t/.test(first);
  const statement = lines.find((line) => !line.startsWith('#')) ?? '';
  if (N_TRIPLE.test(statement) && extension !== 'tsv') return 'ntriples';
  if (!isTable) {
    if (/^\s*(@prefix|@base|prefix|base)\s.*</i.test(statement)) return 'turtle';
    if (/^\s*(\{\s*("|\}|$)|\[\s*(["{[\]\d]|$))/.test(first) || holdsJson(path)) {
      return recogniseJson(lines, extension);
    }
    if (first.startsWith('NO.=')) return 'hownet';
    if (first.includes(' ||| ')) return 'nlpcc';
    if (/^.+\/[A-Z]+ *\/.*\|/.test(first)) return 'hownet-glossary';
    if (/^\s*\d+\s+\S+\|\S+\s+\d+\s*$/.test(first)) return 'hownet-tree';
  }
  return recogniseTable(lines, plainName(path), extension);
}

/** The format of a file that is given as descriptions. */
export function recogniseDescriptions(path: string, sample: string[]): Format {
  const { format } = nameHints(path);
  if (holdsJson(path)) return format ?? recognise(path, sample);
  const hasNames = plainName(path).startsWith('entity_text') || /^id\t(name|label)\t/i.test(sample[0]);
  if (hasNames) return 'names';
  return recognise(path, sample) === 'glosses' ? 'glosses' : 'descriptions';
}

/** The format of a file that is given as aliases. */
export function recogniseAliases(path: string, sample: string[]): Format {
  const { format } = nameHints(path);
  if (holdsJson(path)) return recognise(path, sample);
  return format === 'mentions' || format?.startsWith('relation-') ? format : 'aliases';
}
