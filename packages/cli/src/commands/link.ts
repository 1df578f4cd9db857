import type { Command } from 'commander';
import { KgError } from 'keplm/core';
import { type LinkOptions, type LinkResult, linkCorpus } from 'keplm/workflows';
import { interruptibleJob } from '../job';
import { print, table } from '../output';

const EXAMPLES = `
Examples:
  kg link news.txt --store graph --out news.jsonl
  kg link enwiki-pages-articles.xml.bz2 --facts wiki-facts && kg import wiki-facts --store wiki`;

function showLinks(result: LinkResult): string {
  const header = ['documents', 'mentions', 'in the store', 'relations', 'distant'];
  const row = [result.documents, result.mentions, result.linkedMentions, result.relations, result.distantRelations];
  return result.facts === undefined ? table(header, [row]) : table([...header, 'facts'], [[...row, result.facts]]);
}

export function registerLink(parent: Command): void {
  parent
    .command('link')
    .description("Find a graph's entities in text, or read an annotated corpus")
    .argument('<corpus>', 'a file, a folder, or - for standard input')
    .option('--store <folder>', 'the graph to link to (default: keep the marks of the corpus as they are)')
    .option('--out <file>', 'the documents as JSON Lines, gzipped if it ends with .gz (default: standard output)')
    .option('--facts <folder>', "write the graph that the corpus's own marks imply, for kg import")
    .option('--common-words', 'also link everyday words, such as "dog", that no fact supports')
    .option('--format <name>', 'text, marked, json, conllu, wikipedia-xml or wikiextractor (default: recognised)')
    .option('--encoding <name>', 'such as gb18030 or utf-16le (default: utf-8)')
    .addHelpText('after', EXAMPLES)
    .action(async (corpus: string, flags: Omit<LinkOptions, 'corpus'>, command: Command) => {
      const onlyFacts = flags.facts !== undefined && flags.store === undefined;
      if (flags.out !== '-' && (flags.out !== undefined || onlyFacts)) {
        return print(command, await linkCorpus({ ...flags, corpus, ...interruptibleJob() }), showLinks);
      }
      if (command.optsWithGlobals().json) {
        throw new KgError('KG_USAGE', 'With --json, standard output is for the counts', 'Give --out a file');
      }
      await linkCorpus({ ...flags, corpus, out: process.stdout });
    });
}
