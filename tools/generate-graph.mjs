// node tools/generate-graph.mjs --out FOLDER [--scale 0.1] [--seed 0]
// Writes a made-up graph with the size, the skew and the file layout of Wikidata5M.
//
// It can be learnt. Each entity has a class and a community, which its description names; a relation leads from a
// community to a fixed other one, and mostly to the best-known members there.
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { Random } from '../dist/core.js';

const FULL = { entities: 4_594_485, train: 20_614_279, valid: 5163, test: 5133 };
const RELATIONS = 822;
const COMMUNITY_SIZE = 2000;
const CLASSES = 500;
const HUB_SHARE = 1 / 3;
/** The share of tails that are drawn from the whole graph, as countries and occupations are. */
const FAMOUS_SHARE = 0.15;
const SYLLABLES = [...'bdfgklmnprstvz'].flatMap((consonant) => [...'aeiou'].map((vowel) => consonant + vowel));

/** A different word for each number. */
function word(number) {
  let text = '';
  for (let rest = number + SYLLABLES.length; rest > 0; rest = Math.floor(rest / SYLLABLES.length)) {
    text += SYLLABLES[rest % SYLLABLES.length];
  }
  return text;
}

const capital = (text) => text[0].toUpperCase() + text.slice(1);
/** One to one, and out of order, over the range of real ids: the modulus is prime. */
const entityId = (entity) => `Q${((entity + 1) * 38_196_601) % 60_000_011}`;
const relationId = (relation) => `P${31 + relation}`;
const nameOf = (entity) => `${capital(word(entity % 997))} ${capital(word(entity))}`;

/** Over 0 .. bound - 1, with the chance of n falling as 1 / (n + 1). */
const zipf = (random, bound) => Math.floor((bound + 1) ** random.next()) - 1;

function writeLines(path, count, lineOf) {
  const file = openSync(path, 'w');
  for (let first = 0; first < count; first += 4096) {
    let text = '';
    for (let line = first; line < Math.min(count, first + 4096); line++) text += `${lineOf(line)}\n`;
    writeFileSync(file, text);
  }
  closeSync(file);
}

/** Entity n is member number n / communities of community n % communities. The first few entities are the classes. */
function createWorld(entities, random) {
  const communities = Math.ceil(entities / COMMUNITY_SIZE);
  const classes = Math.min(CLASSES, Math.ceil(entities / 100));
  const classOf = Int32Array.from({ length: entities }, () =>
    random.next() < HUB_SHARE ? 0 : 1 + zipf(random, classes),
  );
  const shifts = Array.from({ length: RELATIONS }, () => random.below(communities));
  /** Relation 0 gives an entity's class; this draws any other fact. */
  const drawFact = (relation = 1 + zipf(random, RELATIONS - 1)) => {
    const head = random.below(entities);
    if (random.next() < FAMOUS_SHARE) return [head, relation, zipf(random, entities)];
    const community = (head + shifts[relation]) % communities;
    return [head, relation, community + communities * zipf(random, Math.floor(entities / communities))];
  };
  return { entities, communities, classOf, drawFact };
}

function writeTriples(paths, sizes, { entities, classOf, drawFact }, random) {
  const line = ([head, relation, tail]) => `${entityId(head)}\t${relationId(relation)}\t${entityId(tail)}`;
  const heldOut = new Set();
  const hasHeldOut = new Uint8Array(entities);
  const drawUnused = (relation) => {
    for (;;) {
      const fact = drawFact(relation);
      if (!hasHeldOut[fact[0]] || !heldOut.has(line(fact))) return fact;
    }
  };
  for (const split of ['valid', 'test']) {
    writeLines(paths[split], sizes[split], () => {
      const fact = drawUnused();
      hasHeldOut[fact[0]] = 1;
      heldOut.add(line(fact));
      return line(fact);
    });
  }
  // The first rows, before shuffling, put every entity and every relation into training.
  const order = random.permutation(sizes.train);
  writeLines(paths.train, sizes.train, (position) => {
    const row = order[position];
    if (row < entities) return line([row, 0, classOf[row]]);
    return line(drawUnused(row - entities < RELATIONS - 1 ? 1 + row - entities : undefined));
  });
}

function writeTexts(paths, { entities, communities, classOf }, random) {
  const phrase = (words) => Array.from({ length: words }, () => word(zipf(random, 20_000))).join(' ');
  const sentences = Array.from({ length: 8192 }, () => ` ${capital(phrase(8 + random.below(16)))}.`);
  writeLines(paths.text, entities, (entity) => {
    let text = `${nameOf(entity)} is a ${word(classOf[entity])} from ${capital(word(1000 + (entity % communities)))}.`;
    for (let more = random.below(10); more > 0; more--) text += sentences[random.below(sentences.length)];
    return `${entityId(entity)}\t${text}`;
  });
  const han = () => String.fromCharCode(0x4e00 + random.below(3000));
  writeLines(paths.entityAliases, entities, (entity) => {
    const name = nameOf(entity);
    const aliases = [name.toLowerCase(), `${name[0]}. ${capital(word(entity))}`, `${name} (${word(classOf[entity])})`];
    aliases.push(`${name.split(' ').reverse().join(', ')}`, random.below(10) ? `The ${name}` : han() + han() + han());
    return [entityId(entity), name, ...aliases.slice(0, random.below(6))].join('\t');
  });
  writeLines(paths.relationAliases, RELATIONS, (relation) => {
    const labels = relation === 0 ? ['instance of', 'is a'] : [`${word(relation)} of`, `has ${word(relation)}`];
    return [relationId(relation), ...labels].join('\t');
  });
}

/** Returns the paths of the files, and the ids of the hub and of an ordinary entity. */
export function generateGraph({ out, scale = 1, seed = 0 }) {
  const [entities, train] = [FULL.entities, FULL.train].map((size) => Math.round(scale * size));
  const sizes = { train, valid: Math.min(FULL.valid, train >> 5), test: Math.min(FULL.test, train >> 5) };
  const file = (name) => join(out, `wikidata5m_${name}.txt`);
  const paths = {
    ...Object.fromEntries(Object.keys(sizes).map((split) => [split, file(`transductive_${split}`)])),
    text: file('text'),
    entityAliases: file('entity'),
    relationAliases: file('relation'),
  };
  mkdirSync(out, { recursive: true });
  const random = new Random(seed);
  const world = createWorld(entities, random);
  writeTriples(paths, sizes, world, random);
  writeTexts(paths, world, random);
  return { paths, hub: entityId(0), ordinary: { id: entityId(entities - 1), name: nameOf(entities - 1) } };
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const text = { type: 'string' };
  const { values } = parseArgs({ options: { out: text, scale: text, seed: text } });
  const [scale, seed] = [Number(values.scale ?? 1), Number(values.seed ?? 0)];
  if (!values.out || !(scale >= 1e-4 && scale <= 10) || !Number.isInteger(seed)) {
    console.error('Usage: node tools/generate-graph.mjs --out FOLDER [--scale 0.0001 to 10] [--seed N]');
    process.exit(2);
  }
  console.log(JSON.stringify(generateGraph({ out: values.out, scale, seed })));
}
