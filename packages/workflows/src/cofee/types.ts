// Where CoFEE's coarse types come from: gazetteers, or else the entities' own.
import { createHash } from 'node:crypto';
import { InputError, KgError, silentReporter, type Document, type JobControl } from 'keplm/core';
import { readNames, StringTable, withRoom } from 'keplm/corpus';
import { splitTyped, stopIfAborted } from 'keplm/tasks';
import type { List, TypeOf } from 'keplm/zoo';

export interface Types {
  names: string[];
  typeOf: TypeOf;
}

export interface Gazetteers extends Types {
  /** The files of each type. */
  files: string[][];
  fingerprint: string;
}

/** A corpus that comes as words has spaces where a name has none, as in "St . Louis". */
const keyOf = (name: string): string => name.normalize('NFKC').toLowerCase().replace(/\s/g, '');

/** What follows a tab is a further column, such as a count. */
const nameIn = (line: string): string => line.trimStart().split('\t', 1)[0];

/** Each is `TYPE=FILE`, with a name a line. A name has the type of the first file that holds it. */
export async function readGazetteers(
  gazetteers: readonly string[],
  { encoding, signal }: JobControl & { encoding?: string },
): Promise<Gazetteers> {
  const given = gazetteers.map((each) => splitTyped(each, '--gazetteer', 'FILE'));
  const names = [...new Set(given.map(([type]) => type))];
  const [keys, hash] = [new StringTable(), createHash('sha256').update(JSON.stringify(names))];
  let types: Int32Array = new Int32Array(0);
  for (const [name, file] of given) {
    const type = names.indexOf(name);
    for await (const listed of readNames(file, encoding, nameIn)) {
      stopIfAborted(signal);
      const key = keyOf(listed);
      if (key === '' || keys.indexOf(key) >= 0) continue;
      const place = keys.intern(key);
      (types = withRoom(types, place + 1))[place] = type;
      hash.update(`${type} ${key}\n`);
    }
  }
  return {
    names,
    typeOf: (text) => types[keys.indexOf(keyOf(text))] ?? -1,
    files: names.map((name) => given.filter(([type]) => type === name).map(([, file]) => file)),
    fingerprint: hash.digest('hex'),
  };
}

const SENTENCES_BETWEEN_STOPS = 4096;

async function eachSentence(
  sentences: List<Document>,
  { reporter = silentReporter, signal }: JobControl,
  visit: (sentence: Document, index: number) => void,
): Promise<void> {
  const progress = reporter.task('Typing mentions', sentences.length);
  try {
    for (let index = 0; index < sentences.length; index++) {
      visit(sentences.get(index), index);
      if (index % SENTENCES_BETWEEN_STOPS > 0) continue;
      progress.update(index);
      // A signal's handler runs only between turns of the event loop.
      await new Promise(setImmediate);
      stopIfAborted(signal);
    }
  } finally {
    progress.finish();
  }
}

/**
 * Up to `most` of the entities' own types: in turn, that which covers the most mentions not yet covered. A mention has
 * the first of them that its entity has.
 */
export async function commonestTypes(sentences: List<Document>, most: number, control: JobControl): Promise<Types> {
  const alike = new Map<string, { types: string[]; mentions: number }>();
  await eachSentence(sentences, control, ({ mentions, entities }) => {
    for (const { entity } of mentions) {
      const { types = [] } = entities[entity];
      const key = JSON.stringify(types);
      alike.set(key, { types, mentions: 1 + (alike.get(key)?.mentions ?? 0) });
    }
  });
  const names: string[] = [];
  let left = [...alike.values()].filter(({ types }) => types.length > 0);
  while (left.length > 0 && names.length < most) {
    const counts = new Map<string, number>();
    for (const { types, mentions } of left)
      for (const type of types) counts.set(type, mentions + (counts.get(type) ?? 0));
    const [name] = [...counts].reduce((best, each) => (each[1] > best[1] ? each : best));
    names.push(name);
    left = left.filter(({ types }) => !types.includes(name));
  }
  if (names.length === 0)
    throw new KgError(
      'KG_BAD_INPUT',
      "No mention's entity has a type, and two of CoFEE's three stages learn types",
      'Give --gazetteer TYPE=FILE, or a --store whose entities have types',
    );
  return { names, typeOf: (_, { types = [] }) => names.findIndex((name) => types.includes(name)) };
}

/** The places of the sentences that have a typed mention, and the mentions of each type. */
export async function findTyped(
  sentences: List<Document>,
  { names, typeOf }: Types,
  control: JobControl,
): Promise<{ typed: Int32Array; mentions: number[] }> {
  const [typed, mentions] = [new Int32Array(sentences.length), names.map(() => 0)];
  let count = 0;
  await eachSentence(sentences, control, ({ text, entities, mentions: own }, index) => {
    const types = own
      .map(({ start, end, entity }) => typeOf(text.slice(start, end), entities[entity]))
      .filter((type) => type >= 0);
    for (const type of types) mentions[type]++;
    if (types.length > 0) typed[count++] = index;
  });
  return { typed: typed.slice(0, count), mentions };
}

/** A type with no example would only teach that it never occurs. */
export function checkMatched({ names, files }: Gazetteers, mentions: readonly number[]): void {
  const type = mentions.indexOf(0);
  if (type < 0) return;
  throw new InputError(
    { file: files[type][0] },
    `it gives no mention of the training text the type ${names[type]}`,
    'Write a name a line, as the text has it. A name that an earlier gazetteer holds keeps that type',
  );
}
