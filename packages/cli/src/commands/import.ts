import { type Command, Option } from 'commander';
import { SPLITS } from 'keplm/core';
import { type ImportOptions, type ImportResult, importGraph, listDatasets } from 'keplm/workflows';
import { repeated } from '../arguments';
import { interruptibleJob } from '../job';
import { print, printable, table } from '../output';

type Flags = Omit<ImportOptions, 'paths' | 'text' | 'parts'> & { text?: string[] | true; part?: string[] };

const EXAMPLES = `
Examples:
  kg import sample --store graph
  kg import wordnet --part noun.animal --store animals
  kg import train.tsv valid.tsv test.tsv --text descriptions.tsv --store graph
  kg import facts.csv --columns from,kind,to --skip-bad-rows --store graph
  kg import wikidata.json.gz --wikipedia enwiki-pages-articles.xml.bz2 --store graph`;

function describeImport({
  read,
  stored,
  duplicates,
  rejected,
  texts,
  rejectedTexts,
  rejectsFile,
  wikipedia,
}: ImportResult): string {
  const count = (number: number): string => number.toLocaleString('en-US');
  return [
    wikipedia &&
      `Entities: ${count(wikipedia.entities.kept)} kept. Dropped: ${count(wikipedia.entities.withoutPage)} with no article and ${count(wikipedia.entities.tooShort)} with a lead of under five words, and with them ${count(wikipedia.facts.dropped)} facts.`,
    `Read ${count(read)} triples: ${count(stored)} stored, ${count(duplicates)} duplicates, ${count(rejected)} rejected.`,
    texts + rejectedTexts > 0 && `Read ${count(texts + rejectedTexts)} text records: ${count(rejectedTexts)} rejected.`,
    rejectsFile && `The rejected rows are in ${printable(rejectsFile)}`,
  ]
    .filter(Boolean)
    .join('\n');
}

export function registerImport(program: Command): void {
  program
    .command('import')
    .description('Add graph files, a benchmark folder or a data set from the catalogue to a store')
    .argument('<path...>', 'files, folders, tar archives, names from kg datasets, or - for standard input')
    .requiredOption('--store <folder>', 'the store, which is created if need be')
    .option(
      '--format <name>',
      'such as tsv, csv, jsonl, ntriples, turtle, wikidata or cn-dbpedia (default: recognised)',
    )
    .option(
      '--columns <order>',
      'a letter for each column, as in htr or _hrt, or three header names, as in from,kind,to',
    )
    .option('--separator <text>', 'what stands between the fields of a table', (text) => text.replace('\\t', '\t'))
    .option('--header', 'the first row names the columns (default: judged by its words)')
    .option('--no-header', 'the first row is a triple')
    .addOption(
      new Option('--split <split>', "where the triples go (default: the split in a file's name, or train)").choices(
        SPLITS,
      ),
    )
    .option('--text [file]', "id⇥description lines; alone, the folder's own long descriptions", (file, earlier) =>
      repeated(file, Array.isArray(earlier) ? earlier : []),
    )
    .option('--aliases <file>', 'id⇥name⇥alias… lines', repeated)
    .option('--encoding <name>', 'such as gb18030 or utf-16le (default: utf-8)')
    .option('--language <code>', 'of names and descriptions, where there are several (default: en)')
    .option('--wikipedia <path>', "describe a Wikidata dump's entities by these pages' leads, and drop those with none")
    .option('--site <id>', "the pages' wiki, as Wikidata's site links name it (default: that of --language, as enwiki)")
    .option('--link-values', 'make entities of the plain values in CN-DBpedia, OwnThink and NLPCC files')
    .option('--part <name>', 'only this part of WordNet, such as noun.animal or verb; may be repeated', repeated)
    .option('--skip-bad-rows', 'write bad rows to a rejects file and go on')
    .addOption(
      new Option('--rejects <file>', 'the file to add them to (default: beside the store)').implies({
        skipBadRows: true,
      }),
    )
    .addHelpText('after', EXAMPLES)
    .action(async (paths: string[], { text, part, ...flags }: Flags, command: Command) => {
      const parts = part?.flatMap((names) => names.split(','));
      const options = { ...flags, paths, parts, text: text === true ? [text] : text, ...interruptibleJob() };
      print(command, await importGraph(options), describeImport);
    });
}

export function registerDatasets(program: Command): void {
  program
    .command('datasets')
    .description('List the data sets that kg import knows by name')
    .addHelpText('after', '\nExample:\n  kg datasets')
    .action(async (_: unknown, command: Command) =>
      print(command, await listDatasets(), (datasets) =>
        table(
          ['name', 'train', 'valid', 'test', 'verified by', 'what it is'],
          datasets.map(({ name, triples, verifiedBy, title }) => {
            return [name, triples.train, triples.valid, triples.test, verifiedBy, title];
          }),
        ),
      ),
    );
}
