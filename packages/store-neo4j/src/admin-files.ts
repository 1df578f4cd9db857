// The files that `neo4j-admin database import full` loads into a new database, as a graph that is ready for use.
import { randomUUID } from 'node:crypto';
import { stringify } from 'csv-stringify/sync';
import { KgError } from 'keplm/core';
import type { StagedGraph } from 'keplm/store';
import { ranges } from './change';
import { manifestOf, nodeOf, Numbering, propertiesOf } from './numbering';
import { checkGraphName, FORMAT, GRAPH_LABEL, keyOf, KINDS, TABLES, type NodeKind, type Table } from './schema';

const PAGE_ROWS = 5000;
const LEAST_BUFFER_BYTES = 4 << 20;
/** The format has no escape for the character between the items of a list, so it takes one that is in none. */
const LIST_SEPARATORS = [';', '|', '\x1f', '\x1e', '\x1d', '\x1c'];

export interface AdminFiles {
  files: { name: string; text: Iterable<string> }[];
  /** The options that load them from their folder. Call it once all their text has been read. */
  options(): string[];
}

function chooseSeparator({ terms }: StagedGraph): string {
  let free = LIST_SEPARATORS;
  for (const { count, text } of [terms.entity, terms.relation]) {
    for (let term = 0; term < count; term++) {
      const { aliases = [], types = [] } = text(term);
      // Folding turns full-width forms into the plain ones.
      const items = [...aliases, ...types].join('').normalize('NFKD');
      if (items !== '') free = free.filter((separator) => !items.includes(separator));
    }
  }
  if (free.length > 0) return free[0];
  const problem = 'The aliases and types hold every character that could stand between them';
  throw new KgError('KG_UNSUPPORTED', problem, 'Use kg neo4j copy, which needs no files');
}

export function adminFiles(staged: StagedGraph, graphName: string): AdminFiles {
  const graph = checkGraphName(graphName);
  const separator = chooseSeparator(staged);
  let longestRow = 0;

  function* csv(header: string[], count: number, rowAt: (row: number) => unknown[]): Generator<string> {
    yield `${header.join(',')}\n`;
    for (const [from, to] of ranges(count, PAGE_ROWS)) {
      const rows = Array.from({ length: to - from }, (_, i) => rowAt(from + i));
      for (const row of rows) longestRow = Math.max(longestRow, row.join().length);
      yield stringify(rows, { quoted_string: true });
    }
  }

  function nodes(kind: NodeKind): Generator<string> {
    const properties = Object.entries(propertiesOf(kind));
    const numbering = new Numbering(staged.terms[kind.name]).numberTheRest();
    const header = [`:ID(${kind.label})`, 'graph', ...properties.map((property) => property.join(':'))];
    return csv(header, numbering.terms, (term) => {
      const node = nodeOf(staged, kind.name, numbering, term);
      const values = properties.map(([name]) => node[name]);
      return [term, graph, ...values.map((value) => (Array.isArray(value) ? value.join(separator) : value))];
    });
  }

  function* relationships({ role, split, tail }: Table): Generator<string> {
    const rows = staged.rows(role, split);
    const keys: string[] = [];
    yield* csv([`:START_ID(${KINDS.entity.label})`, 'relation', `:END_ID(${tail.label})`], rows.length / 3, (row) => {
      const relation = rows[3 * row + 1];
      return [rows[3 * row], (keys[relation] ??= keyOf(staged.terms.relation.id(relation))), rows[3 * row + 2]];
    });
  }

  const graphNode = csv(
    [`:ID(${GRAPH_LABEL})`, 'name', 'format:int', 'manifest', 'revision', 'complete:boolean', 'needsIndexes:boolean'],
    1,
    () => [0, graph, FORMAT, JSON.stringify(manifestOf(staged)), randomUUID(), 'true', 'true'],
  );
  const parts = [
    { option: 'nodes', token: GRAPH_LABEL, text: graphNode },
    ...Object.values(KINDS).map((kind) => ({ option: 'nodes', token: kind.label, text: nodes(kind) })),
    ...TABLES.filter(({ role, split }) => staged.count(role, split) > 0).map((table) => {
      return { option: 'relationships', token: table.type, text: relationships(table) };
    }),
  ];
  return {
    files: parts.map(({ token, text }) => ({ name: `${token}.csv`, text })),
    options: () => [
      '--id-type=integer',
      '--multiline-fields=true',
      `--array-delimiter=U+${separator.charCodeAt(0).toString(16).padStart(4, '0')}`,
      // A row must fit the buffer with its quotes doubled.
      `--read-buffer-size=${Math.max(LEAST_BUFFER_BYTES, 4 * longestRow)}`,
      ...parts.map(({ option, token }) => `--${option}=${token}=${token}.csv`),
    ],
  };
}
