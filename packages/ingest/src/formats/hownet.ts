// HowNet as a graph: a word has senses, a sense has sememes in roles, and sememes form a tree.
// A word's id is the word, a sememe's is `English|中文`, and a sense's begins with `sense:`.
import { createHash } from 'node:crypto';
import type { GraphBatch } from 'keplm/core';
import { MAX_NESTING } from 'keplm/core';
import { BadRow, excerpt } from '../bad-row';
import { Collector, type ReadContext, type Reader, readRows } from '../collector';
import type { TextFile } from '../text-file';

/** A sememe, and its role in the definition. One that has no role is linked by `sememe`. */
export interface Mention {
  role: string;
  sememe: string;
}

const DEF_REMEDY = 'Write a definition such as {human|人:modifier={able|能}}';
const DEF_TOKEN = /"[^"]*"|[{}:,;=]|[^{}:,;="]+/g;
/** They point at another part of the definition, and are no sememes. */
const REFERENCE = /^[~?$]$/;

/** Flattens a DEF expression. A nested sememe's role is the one written directly before its brace. */
export function parseDefinition(definition: string): Mention[] {
  const tokens = (definition.match(DEF_TOKEN) ?? []).map((token) => token.trim()).filter(Boolean);
  const mentions: Mention[] = [];
  let depth = 0;
  let role = 'sememe';
  tokens.forEach((token, at) => {
    if (token === '{') depth++;
    else if (token === '}') depth--;
    else if (tokens[at + 1] === '=') role = token;
    else if (!/^[:,;=]$/.test(token)) {
      if (!REFERENCE.test(token)) mentions.push({ role, sememe: token.replace(/^"|"$/g, '') || token });
      role = 'sememe';
    }
    if (depth < 0) throw new BadRow('the definition closes a brace that it never opened', DEF_REMEDY);
    if (depth > MAX_NESTING) throw new BadRow(`the definition nests over ${MAX_NESTING} deep`, DEF_REMEDY);
  });
  if (depth > 0) throw new BadRow('the definition leaves a brace open', DEF_REMEDY);
  if (!tokens.includes('{')) throw new BadRow(`${excerpt(definition)} is no definition`, DEF_REMEDY);
  return mentions;
}

/** The glossary writes a role as a mark before the sememe. */
const MARKS: Record<string, string> = {
  '#': 'related_to',
  '%': 'part_of',
  $: 'patient_of',
  '*': 'agent_of',
  '+': 'implied_role_of',
  '&': 'attribute_of',
  '~': 'probably',
  '@': 'place_or_time_of',
  '?': 'material_of',
  '!': 'sensitive_to',
  '^': 'not',
};

function parseGlossaryDefinition(definition: string): Mention[] {
  return definition.split(',').flatMap((part) => {
    const bare = part.replace(/[{}()]/g, '').trim();
    const [, named, marks, sememe] = /^(?:([A-Za-z]+)=)?([#%$*+&~@?!^]*)(.*)$/s.exec(bare) ?? [];
    const role = [named, ...[...marks].map((mark) => MARKS[mark])].filter(Boolean).join('_') || 'sememe';
    // `<>` stands for the word itself.
    return sememe === '' || sememe === '<>' ? [] : [{ role, sememe }];
  });
}

function describeSememe(id: string, found: Collector): void {
  const [english, chinese] = id.split('|');
  if (chinese) found.text({ id, name: chinese, aliases: english ? [english] : [], types: ['sememe'] });
}

interface Sense {
  id: string;
  words: string[];
  partOfSpeech?: string;
  definition: string;
  mentions: Mention[];
}

function senseCollector(): (sense: Sense, found: Collector) => void {
  const described = new Set<string>();
  return ({ id, words, partOfSpeech, definition, mentions }, found) => {
    found.text({ id, description: `${words.join(', ')}: ${definition}`, types: ['sense'] });
    if (partOfSpeech) found.literal(id, 'part_of_speech', partOfSpeech);
    for (const word of words) {
      found.add(word, 'sense', id);
      found.text({ id: word, types: ['word'] });
    }
    for (const { role, sememe } of mentions) {
      found.add(id, role, sememe);
      if (!described.has(sememe)) describeSememe(sememe, found);
      described.add(sememe);
    }
  };
}

/** `word/POS/definition`, a line for each sense. */
export const readHowNetGlossary: Reader = (file, context) => {
  const collect = senseCollector();
  return readRows(file, context, (row, found) => {
    // The published file ends with a row whose three fields are empty.
    if (row === '//') return;
    const [word, partOfSpeech, definition] = /^(.+)\/([A-Z]+) *\/(.+)$/s.exec(row)?.slice(1) ?? [];
    if (!word?.trim()) throw new BadRow('this is no glossary entry', 'Write word/POS/definition');
    // Senses have no number here. An id made from the content is the same in every import.
    const digest = createHash('sha256').update(`${partOfSpeech}/${definition}`).digest('hex').slice(0, 8);
    const words = [word.trim()];
    const mentions = parseGlossaryDefinition(definition);
    collect({ id: `sense:${words[0]}:${digest}`, words, partOfSpeech, definition, mentions }, found);
  });
};

/** The fields of a record that are kept as literals of its sense. */
const isOtherField = (key: string): boolean => !['NO.', 'W_C', 'W_E', 'G_C', 'DEF'].includes(key);

/** `HowNet.txt`: records of `KEY=value` lines, each beginning with `NO.=`. */
export async function* readHowNetRecords(file: TextFile, context: ReadContext): AsyncGenerator<GraphBatch> {
  const collect = senseCollector();
  const found = new Collector(context);
  const parseRecord = (rows: string[]): void => {
    const stray = rows.find((row) => !/^[A-Z_.]+=/.test(row));
    if (stray) throw new BadRow(`this record holds the line ${excerpt(stray)}`, 'Write each line as KEY=value');
    const fields = new Map(rows.map((row) => [row.slice(0, row.indexOf('=')), row.slice(row.indexOf('=') + 1).trim()]));
    const words = [...new Set([fields.get('W_C') ?? '', fields.get('W_E') ?? ''])].filter(Boolean);
    const [number, definition] = [fields.get('NO.'), fields.get('DEF')];
    if (!number || !definition || words.length === 0) {
      throw new BadRow('this record lacks its number, word or definition', 'Give it NO.=, W_C= or W_E=, and DEF=');
    }
    const id = `sense:${number}`;
    // Some releases put the remark on the definition's line.
    const mentions = parseDefinition(definition.replace(/RMK=.*/s, ''));
    collect({ id, words, partOfSpeech: fields.get('G_C'), definition, mentions }, found);
    for (const [key, value] of fields) if (value && isOtherField(key)) found.literal(id, key, value);
  };

  let record: string[] = [];
  let firstLine = 0;
  const finishRecord = (): void => {
    const { line } = file;
    file.line = firstLine;
    if (record.length > 0) file.attempt(record, parseRecord, (rows) => rows.join('\n'));
    file.line = line;
    record = [];
  };
  for await (const block of file.blocks()) {
    for (const row of file.linesOf(block)) {
      if (row.startsWith('NO.=')) finishRecord();
      if (record.length === 0) firstLine = file.line;
      if (/\S/.test(row)) record.push(row);
    }
    yield* found.flush();
  }
  finishRecord();
  yield* found.flush();
}

/** `WHOLE.DAT`: `number sememe parent-number`. A parent comes before its children, and a root is its own parent. */
export const readSememeTree: Reader = (file, context) => {
  const sememes = new Map<string, string>();
  return readRows(file, context, (row, found) => {
    const fields = row.trim().split(/\s+/);
    const [number, parent, sememe] = [fields[0], fields[fields.length - 1], fields.slice(1, -1).join(' ')];
    if (!sememe || !/^\d+$/.test(number)) {
      throw new BadRow('this is no row of a sememe tree', "Write a number, a sememe and its parent's number");
    }
    const above = sememes.set(number, sememe).get(parent);
    if (above === undefined) throw new BadRow(`no sememe above is number ${parent}`, 'List parents first');
    describeSememe(sememe, found);
    if (parent !== number) found.add(sememe, 'hypernym', above);
  });
};
