// Made-up inputs for every command, all of which grow with one generated graph.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { generateGraph } from '../generate-graph.mjs';

const ENTITIES_PER_DOCUMENT = 20;
const FACTS_PER_DOCUMENT = 4;

const rowsOf = (file) =>
  readFileSync(file, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => line.split('\t'));

/** `scale` is the graph's share of Wikidata5M's size. */
export function writeInputs(folder, scale) {
  const graphFiles = join(folder, 'graph');
  const { paths, hub, ordinary } = generateGraph({ out: graphFiles, scale });
  const names = new Map(rowsOf(paths.entityAliases));
  const descriptions = new Map(rowsOf(paths.text));
  const triples = rowsOf(paths.train);
  const count = Math.round(names.size / ENTITIES_PER_DOCUMENT);
  const facts = triples.slice(0, count * FACTS_PER_DOCUMENT);
  const sentences = facts.map(([head, , tail]) => `${names.get(head)} is near ${names.get(tail)}.`);
  const documents = Array.from({ length: count }, (_, at) => {
    const first = at * FACTS_PER_DOCUMENT;
    return [...sentences.slice(first, first + FACTS_PER_DOCUMENT), descriptions.get(facts[first][0])].join(' ');
  });
  const cloze = ([head]) => JSON.stringify({ masked_sentences: [`${names.get(head)} is [MASK] .`], obj_label: 'a' });

  function write(name, lines) {
    const file = join(folder, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${lines.join('\n')}\n`);
    return file;
  }
  write('lama/Squad/test.jsonl', facts.map(cloze));
  return {
    graphFiles,
    hub,
    entity: ordinary.name,
    corpus: write('corpus.txt', documents),
    names: write('names.txt', [...names.values()]),
    labelled: write('labelled.tsv', ['label\ttext', ...sentences.map((text, at) => `${'xyz'[at % 3]}\t${text}`)]),
    lama: join(folder, 'lama'),
  };
}
