// The folder of the LAMA probe (Petroni et al., 2019).
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, KgError, type SourceLocation } from 'keplm/core';
import type { Cloze } from 'keplm/encoder';
import { openTextFile, readJsonRecords } from 'keplm/ingest';

export interface LamaRelation {
  corpus: string;
  relation: string;
  clozes: Cloze[];
}

const JSON_LINES = /(_test)?\.jsonl(\.gz|\.bz2)?$/;
const MASK = '[MASK]';

/** Google-RE's relations are not in `relations.jsonl`. */
const GOOGLE_RE_TEMPLATES = [
  ['place_of_birth', '[X] was born in [Y] .'],
  ['date_of_birth', '[X] (born [Y]).'],
  ['place_of_death', '[X] died in [Y] .'],
] as const;

type Fields = Record<string, unknown>;

async function* readRecords(path: string): AsyncGenerator<[Fields, SourceLocation]> {
  for await (const { value, line } of readJsonRecords(await openTextFile(path)))
    yield [value as Fields, { file: path, line }];
}

function textOf(fields: Fields, name: string, at: SourceLocation): string {
  const value = fields[name];
  if (typeof value === 'string' && value.trim() !== '') return value.trim();
  throw new InputError(at, `this record has no ${name}`, 'Give it as text, as LAMA does');
}

const listOf = <Item>(value: unknown): Item[] => (Array.isArray(value) ? value : []);

/** Google-RE keeps facts that most of its raters rejected. */
function isRejected({ judgments }: Fields): boolean {
  const votes = listOf<Fields | null>(judgments);
  return 2 * votes.filter((vote) => vote?.judgment === 'yes').length < votes.length;
}

function clozeOf(fields: Fields, at: SourceLocation, template?: string): Cloze {
  const answer = textOf(fields, 'obj_label', at);
  const parts = template
    ? template.split('[Y]').map((part) => part.split('[X]').join(textOf(fields, 'sub_label', at)))
    : listOf(fields.masked_sentences).join(' ').split(MASK);
  if (parts.length < 2)
    throw new InputError(
      at,
      `this fact has no ${MASK} in its masked_sentences, and its relation no template with [Y]`,
      'Add one of them; templates are in relations.jsonl',
    );
  return { before: parts[0], answer, after: parts.slice(1).join(MASK) };
}

/** Each file of each subfolder is one relation. `limit` keeps its first distinct facts. */
export async function readLama(folder: string, limit = Infinity): Promise<LamaRelation[]> {
  const namesIn = (path: string): string[] =>
    existsSync(path) && statSync(path).isDirectory() ? readdirSync(path).sort() : [];
  const templates = new Map<string, string>(GOOGLE_RE_TEMPLATES);
  for (const name of namesIn(folder).filter((name) => name.replace(JSON_LINES, '') === 'relations'))
    for await (const [fields, at] of readRecords(join(folder, name)))
      templates.set(textOf(fields, 'relation', at), textOf(fields, 'template', at));

  const relations: LamaRelation[] = [];
  for (const corpus of namesIn(folder)) {
    for (const name of namesIn(join(folder, corpus)).filter((name) => JSON_LINES.test(name) && !name.startsWith('.'))) {
      const relation = name.replace(JSON_LINES, '');
      const distinct = new Map<string, Cloze>();
      for await (const [fields, at] of readRecords(join(folder, corpus, name))) {
        if (isRejected(fields)) continue;
        const cloze = clozeOf(fields, at, templates.get(relation));
        if (distinct.set(JSON.stringify(cloze), cloze).size >= limit) break;
      }
      relations.push({ corpus, relation, clozes: [...distinct.values()] });
    }
  }
  if (relations.length === 0)
    throw new KgError(
      'KG_NOT_FOUND',
      `There are no LAMA facts in ${folder}`,
      'Give --data the folder that holds relations.jsonl and TREx/',
    );
  return relations;
}
