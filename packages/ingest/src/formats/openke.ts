// OpenKE's layout: triples as numbers, in the order head, tail, relation, and two files that name the numbers.
// The first line of every file is the number of rows that follow.
import { dirname, join } from 'node:path';
import { existsSync } from 'node:fs';
import { type GraphBatch, InputError } from 'keplm/core';
import { BadRow } from '../bad-row';
import { type Collector, type ReadContext, readRows } from '../collector';
import { type TextFile, openTextFile } from '../text-file';

async function* readCounted(
  file: TextFile,
  context: ReadContext,
  parse: (row: string, found: Collector) => void,
): AsyncGenerator<GraphBatch> {
  let promised: number | undefined;
  let rows = 0;
  yield* readRows(file, context, (row, found) => {
    if (rows === 0 && promised === undefined && /^\s*\d+\s*$/.test(row)) return void (promised = Number(row));
    rows++;
    parse(row, found);
  });
  if (promised !== undefined && promised !== rows) {
    const problem = `the first line promises ${promised} rows, but ${rows} follow`;
    throw new InputError({ file: file.name, line: 1 }, problem, 'Copy the file again, or correct the number');
  }
}

async function namesByNumber(triples: TextFile, name: string, context: ReadContext): Promise<Map<string, string>> {
  const path = ['', '.gz', '.bz2'].map((ending) => join(dirname(triples.name), name + ending)).find(existsSync);
  if (!path) {
    throw new InputError({ file: triples.name }, `${name} is not beside it`, 'Import the whole folder, unpacked');
  }
  const names = new Map<string, string>();
  const file = await openTextFile(path, { encoding: context.encoding });
  const rows = readCounted(file, context, (row) => {
    const [id, number] = /^(.+)[\t ](\d+)$/s.exec(row.trimEnd())?.slice(1) ?? [];
    if (!id) throw new BadRow('this line does not end with a number', 'Write a name, a tab and its number');
    if (names.has(number)) throw new BadRow(`number ${number} is used twice`, 'Give each name its own number');
    names.set(number, id);
  });
  // The rows yield no batch, so one step reads them all.
  await rows.next();
  return names;
}

export async function* readOpenKe(file: TextFile, context: ReadContext): AsyncGenerator<GraphBatch> {
  const entities = await namesByNumber(file, 'entity2id.txt', context);
  const relations = await namesByNumber(file, 'relation2id.txt', context);
  const lookUp = (names: Map<string, string>, kind: string, number: string): string => {
    const name = names.get(number);
    if (name === undefined) throw new BadRow(`no ${kind} has number ${number}`, `Add it to ${kind}2id.txt`);
    return name;
  };
  yield* readCounted(file, context, (row, found) => {
    const fields = row.trim().split(/\s+/);
    if (fields.length !== 3) {
      throw new BadRow(`expected 3 numbers, found ${fields.length}`, 'Write the numbers of head, tail and relation');
    }
    const [head, tail, relation] = fields;
    found.add(
      lookUp(entities, 'entity', head),
      lookUp(relations, 'relation', relation),
      lookUp(entities, 'entity', tail),
    );
  });
}
