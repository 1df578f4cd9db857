import type { Reader } from '../collector';
import { readCsv } from './csv';
import { readCnDbpedia, readNlpcc, readOwnThink } from './encyclopedia';
import { readHowNetGlossary, readHowNetRecords, readSememeTree } from './hownet';
import { readJson, readJsonLines } from './json';
import { readOpenKe } from './openke';
import { readAliases, readDescriptions, readGlosses, readMentions, readNames, readTypes } from './texts';
import { readTsv } from './tsv';
import { readWikidata } from './wikidata';

/** Loads the `n3` library only for the files that need it. */
const rdf = (name: 'readNTriples' | 'readTurtle'): Reader =>
  async function* (file, context) {
    yield* (await import('./rdf'))[name](file, context);
  };

const TRIPLE_READERS = {
  tsv: readTsv,
  csv: readCsv,
  jsonl: readJsonLines,
  ntriples: rdf('readNTriples'),
  turtle: rdf('readTurtle'),
  wikidata: readWikidata,
  openke: readOpenKe,
  'cn-dbpedia': readCnDbpedia,
  ownthink: readOwnThink,
  nlpcc: readNlpcc,
  hownet: readHowNetRecords,
  'hownet-glossary': readHowNetGlossary,
  'hownet-tree': readSememeTree,
  json: readJson('entity'),
} satisfies Record<string, Reader>;

export const TEXT_READERS = {
  names: readNames('entity'),
  descriptions: readDescriptions,
  glosses: readGlosses,
  aliases: readAliases('entity'),
  mentions: readMentions,
  types: readTypes,
  'entity-json': readJson('entity'),
  'relation-names': readNames('relation'),
  'relation-aliases': readAliases('relation'),
  'relation-json': readJson('relation'),
} satisfies Record<string, Reader>;

export const READERS = { ...TRIPLE_READERS, ...TEXT_READERS };
export type Format = keyof typeof READERS;

/** Other words for the formats, most of them file endings. */
export const FORMAT_SYNONYMS = new Map<string, Format>([
  ['spo', 'tsv'],
  ['wikidata5m', 'tsv'],
  ['ndjson', 'jsonl'],
  ['nt', 'ntriples'],
  ['n-triples', 'ntriples'],
  ['ttl', 'turtle'],
  ['wikidata-json', 'wikidata'],
  ['cndbpedia', 'cn-dbpedia'],
]);
