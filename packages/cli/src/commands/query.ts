import { Option, type Command } from 'commander';
import { DIRECTIONS, SPLITS } from 'keplm/core';
import * as workflows from 'keplm/workflows';
import { positiveInteger, wholeNumber } from '../arguments';
import { print } from '../output';
import { registerLongTail } from './query-long-tail';
import { listing, showCard, showNeighbors, showStats, showTriples } from './query-views';

const ENTITY = 'an id, a name or an alias';

/** A command that works on an existing store. */
export function storeCommand(parent: Command, name: string, description: string, example: string): Command {
  return parent
    .command(name)
    .description(description)
    .requiredOption('--store <folder>', 'the store')
    .addHelpText('after', `\nExample:\n  ${example}`);
}

const direction = (): Option =>
  new Option('--direction <way>', 'out follows triples from head to tail').choices(DIRECTIONS).default('both');

const paged = (command: Command): Command =>
  command
    .option('--limit <n>', 'most rows (default: 50)', wholeNumber)
    .option('--offset <n>', 'rows to skip first', wholeNumber);

export function registerQuery(program: Command): void {
  const query = program
    .command('query')
    .description('Ask a store about its entities, triples, neighbour counts and long tail')
    .addHelpText('after', '\nExample:\n  kg query stats --store graph');
  const define = (name: string, description: string, example = ''): Command =>
    storeCommand(query, name, description, `kg query ${name} ${example && `${example} `}--store graph`);

  define('stats', 'Count entities, relations and triples, and show the degree distribution').action(
    async (options, command) => print(command, await workflows.graphStats(options), showStats),
  );

  define('entity', "Show an entity's text, literals, neighbour counts and first facts", '"giant panda"')
    .argument('<entity>', ENTITY)
    .action(async (entity, options, command) =>
      print(command, await workflows.describeEntity({ ...options, entity }), showCard),
    );

  define('relations', 'List the relations, the most used first').action(async (options, command) =>
    print(command, await workflows.listRelations(options), (rows) =>
      listing(
        ['id', 'name', 'facts'],
        rows.map(({ id, name, facts }) => [id, name, facts]),
      ),
    ),
  );

  paged(define('neighbors', "List an entity's neighbours", '"big cat" --direction in'))
    .argument('<entity>', ENTITY)
    .addOption(direction())
    .option('--relation <relation>', 'only through this relation')
    .addOption(new Option('--split <split>', 'the triples to follow').choices(SPLITS).default('train'))
    .action(async (entity, options, command) =>
      print(command, await workflows.listNeighbors({ ...options, entity }), (page) =>
        showNeighbors(page.neighbors, page.more),
      ),
    );

  paged(define('triples', 'List the triples that match a pattern', '--relation hypernym --tail "big cat"'))
    .option('--head <entity>', ENTITY)
    .option('--relation <relation>', ENTITY)
    .option('--tail <entity>', `${ENTITY}, or a literal value`)
    .addOption(new Option('--split <split>', 'only this split').choices(SPLITS))
    .addOption(
      new Option('--role <role>', 'only this kind (default: facts and literals)').choices([
        'fact',
        'literal',
        'negative',
      ]),
    )
    .action(async (options, command) => print(command, await workflows.findTriples(options), showTriples));

  define('search', 'Find entities by a part of their id, name or alias', 'panda')
    .argument('<text...>', 'letter case and accents do not matter')
    .option('--limit <n>', 'most rows (default: 20)', wholeNumber)
    .action(async (words: string[], options, command) =>
      print(command, await workflows.searchEntities({ ...options, text: words.join(' ') }), (hits) =>
        listing(
          ['id', 'name', 'neighbours', 'matched'],
          hits.map((hit) => [hit.id, hit.name, hit.neighbors, hit.matched]),
        ),
      ),
    );

  define(
    'neighbor-count',
    'Count the distinct entities within reach over training triples',
    '"giant panda" big_cat.n.01 --hops 2 --cap 20',
  )
    .argument('<entity...>', ENTITY)
    .option('--hops <k>', 'the longest path', positiveInteger, 1)
    .addOption(direction())
    .option('--cap <n>', 'stop counting here', positiveInteger)
    .action(async (entities, options, command) =>
      print(command, await workflows.countNeighbors({ ...options, entities }), (counts) =>
        listing(
          ['id', 'neighbours', ''],
          counts.map(({ id, count, capped }) => [id, count, capped && 'or more']),
        ),
      ),
    );

  registerLongTail(
    define(
      'long-tail',
      'List the entities with the fewest neighbours, or the rare ones of a corpus',
      '--max-neighbors 2 --limit 20',
    ),
  );
}
