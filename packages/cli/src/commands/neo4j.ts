import { Option, type Command } from 'commander';
import { KgError, type ImportCounts } from 'keplm/core';
import * as workflows from 'keplm/workflows';
import { positiveInteger, repeated } from '../arguments';
import { interruptibleJob } from '../job';
import { print, printable, table } from '../output';
import { withDeviceOptions } from '../training-options';
import { exportCommand } from './export';

const SERVER = 'bolt://localhost:7687';

const count = (number: number): string => number.toLocaleString('en-US');
const showCounts = ({ read, stored, duplicates }: ImportCounts): string =>
  `Read ${count(read)} triples: ${count(stored)} stored, ${count(duplicates)} duplicates.`;

function define(parent: Command, name: string, description: string, example: string): Command {
  return parent
    .command(name)
    .description(description)
    .addHelpText('after', `\nExample:\n  kg ${parent.name()} ${name} ${example}`);
}

const onServer = (command: Command): Command => command.requiredOption('--store <address>', 'the Neo4j database');

function registerTransfers(neo4j: Command): void {
  define(neo4j, 'copy', 'Copy triples, splits and text from one store to another', `graph ${SERVER} --graph planets`)
    .argument('<from>', 'a folder or an address')
    .argument('<to>', 'a folder or an address, where the graph is created if need be')
    .option('--graph <name>', 'the graph at each address; for two names, end each address with ?graph=NAME')
    .action(async (source: string, target: string, { graph }, command: Command) => {
      const onlyFolders = ![source, target].some(workflows.isAddress);
      const [from, to] = [source, target].map((store) =>
        onlyFolders || workflows.isAddress(store) ? workflows.addressOfGraph(store, graph) : store,
      );
      print(command, await workflows.copyGraph({ from, to, ...interruptibleJob() }), showCounts);
    });

  const example = `${SERVER} --id isbn --id name --name title --description summary --store books`;
  define(neo4j, 'import', 'Import a Neo4j graph that keplm did not write, and leave it as it is', example)
    .argument('<from>', 'the address of its database')
    .requiredOption('--store <store>', 'the store, which is created if need be')
    .requiredOption('--id <property>', "a node's id; if repeated, the first that the node has", repeated)
    .option('--name <property>', 'likewise, its name', repeated)
    .option('--description <property>', 'likewise, its description', repeated)
    .option('--aliases <property>', 'its other names; may be repeated', repeated)
    .option('--label <label>', 'only nodes with this label; may be repeated', repeated)
    .option('--type <type>', 'only relationships of this type; may be repeated', repeated)
    .option('--relation <property>', "a relationship's relation (default: its type)")
    .option('--prefix-label', 'write ids as Label:id, where they are unique only within a label')
    .action(async (from: string, { label, type, ...flags }, command: Command) => {
      const options = { ...flags, from, labels: label, types: type, ...interruptibleJob() };
      print(command, await workflows.importNeo4j(options), showCounts);
    });
}

function registerWriteBack(neo4j: Command): void {
  const fromRun = (name: string, description: string, more = ''): Command =>
    onServer(define(neo4j, name, description, `runs/complex --store ${SERVER} --graph planets${more}`)).argument(
      '<run>',
      'the run folder',
    );

  fromRun('write-vectors', "Put a run's entity vectors on their nodes, with a vector index")
    .option('--property <name>', 'the property to put them in (default: embedding)')
    .action(async (run: string, flags, command: Command) =>
      print(command, await workflows.writeVectors({ ...flags, run, ...interruptibleJob() }), (result) => {
        const { vectors, dim, property, index, missing } = result;
        const lacking = missing > 0 ? ` The graph lacks ${count(missing)} of the run's entities.` : '';
        return `Wrote ${count(vectors)} vectors of ${dim} numbers to ${property}, with the index ${index}.${lacking}`;
      }),
    );

  const parts = ['head', 'relation', 'tail'];
  const links = fromRun(
    'write-links',
    'Write predictions as PREDICTED relationships',
    ' --head Titan --relation orbits',
  );
  for (const part of parts)
    links.option(`--${part} <name>`, `the ${part} of a query, by id or name; give two of three`);
  withDeviceOptions(links)
    .addOption(new Option('--queries <file>', 'many queries, as for kg predict').conflicts(parts))
    .option('--encoding <name>', 'of that file (default: utf-8)')
    .option('--top <n>', 'links for each query (default: 10)', positiveInteger)
    .option('--model <name>', "what to mark them with (default: the run folder's name)")
    .option('--replace', "first delete this model's earlier links")
    .action(async (run: string, { head, relation, tail, queries, ...flags }, command: Command) => {
      if ((queries ?? head ?? relation ?? tail) === undefined) {
        throw new KgError('KG_USAGE', 'There is no query', 'Give two of --head, --relation and --tail, or --queries');
      }
      const options = { ...flags, run, queries: queries ?? [{ head, relation, tail }], ...interruptibleJob() };
      print(command, await workflows.writeLinks(options), ({ written, skipped, model }) => {
        const rest = skipped > 0 ? ` Left out ${count(skipped)} that the graph has, or lacks an entity for.` : '';
        return `Wrote ${count(written)} predicted links of the model ${printable(model)}.${rest}`;
      });
    });
}

function registerUpkeep(neo4j: Command): void {
  const showGraphs = (graphs: workflows.GraphSummary[]): string =>
    table(
      ['graph', 'entities', 'facts', 'state'],
      graphs.map(({ name, entities, facts, unfinished }) => {
        return [name, entities, facts, unfinished ? `incomplete: unfinished ${unfinished}` : 'complete'];
      }),
    );
  const planets = `--store ${SERVER} --graph planets`;

  onServer(define(neo4j, 'graphs', 'List the graphs of a database', `--store ${SERVER}`)).action(
    async (flags, command: Command) => print(command, await workflows.listGraphs(flags), showGraphs),
  );
  onServer(
    define(neo4j, 'repair', 'Adopt a graph as it stands, after edits in Cypher or a lost import', planets),
  ).action(async (flags, command: Command) =>
    print(command, await workflows.repairGraph({ ...flags, ...interruptibleJob() }), (graph) => showGraphs([graph])),
  );
  onServer(define(neo4j, 'drop', 'Delete a graph', planets))
    .option('--detach', 'also delete relationships that others attached to its nodes')
    .action(async (flags, command: Command) => {
      const dropped = await workflows.dropGraph({ ...flags, ...interruptibleJob() });
      print(command, dropped, ({ nodes }) => `Deleted ${count(nodes)} nodes, with their relationships.`);
    });
}

export function registerNeo4j(program: Command): void {
  const neo4j = program
    .command('neo4j')
    .description('Move graphs into and out of Neo4j, and write what models have learnt back to it')
    .addHelpText('after', `\nSet NEO4J_USERNAME and NEO4J_PASSWORD.\n\nExample:\n  kg neo4j graphs --store ${SERVER}`);
  for (const register of [registerTransfers, registerWriteBack, registerUpkeep]) register(neo4j);

  define(exportCommand(program), 'neo4j', 'Write a store as files for neo4j-admin', '--store graph --out bulk')
    .requiredOption('--store <store>', 'the store')
    .requiredOption('--out <folder>', 'a new or empty folder')
    .option('--name <graph>', "the graph's name in the new database (default: the one that it has, or default)")
    .action(async (flags, command: Command) =>
      print(
        command,
        await workflows.exportNeo4j({ ...flags, ...interruptibleJob() }),
        (result) =>
          `Wrote ${count(result.triples)} triples. In ${printable(flags.out)}, with the server stopped, run:\n  ${result.command}`,
      ),
    );
}
