import { KgError, notFound, type GraphStats, type TermKind } from 'keplm/core';
import type { DictionaryName } from 'keplm/store';
import type { Connection, Run, ServerOptions } from './connection';
import { FORMAT, GRAPH_LABEL, TABLES } from './schema';

export interface GraphOptions extends ServerOptions {
  /** Which of the database's graphs. */
  graph: string;
}

/** One graph on one server. */
export interface Graph {
  connection: Connection;
  name: string;
}

/** The graph as its last finished change left it. */
export interface Manifest extends Pick<GraphStats, 'repeatedRows' | 'split'> {
  /** Nodes have an `order` below this, and those in links an `index` below the next. */
  terms: Record<DictionaryName, number>;
  linked: Record<TermKind, number>;
  /** By relationship type. */
  rows: Record<string, number>;
}

export type ChangeKind = 'import' | 'split' | 'repair' | 'drop';

/** The properties of a graph's own node. */
export interface GraphState {
  name: string;
  format: number;
  manifest: Manifest;
  /** Names the latest change, finished or not. Only that one may write. */
  revision: string;
  complete: boolean;
  /** Of a change that is not finished: what it is, what identifies its input, and its new rows in each table. */
  pending?: ChangeKind;
  digest?: string;
  added?: number[];
  /** `neo4j-admin` loads nodes, but makes no indexes. */
  needsIndexes?: boolean;
}

export const emptyManifest = (): Manifest => ({
  terms: { entity: 0, relation: 0, value: 0 },
  linked: { entity: 0, relation: 0 },
  rows: Object.fromEntries(TABLES.map(({ type }) => [type, 0])),
  repeatedRows: { train: 0, valid: 0, test: 0 },
});

export const describeGraph = ({ connection, name }: Graph): string => `The graph "${name}" at ${connection.label}`;

export function parseState(graph: Graph, stored: Record<string, unknown>): GraphState {
  if (Number(stored.format) > FORMAT) {
    const problem = `${describeGraph(graph)} has format ${stored.format}, and this keplm reads up to ${FORMAT}`;
    throw new KgError('KG_UNSUPPORTED', problem, 'Upgrade keplm');
  }
  return { ...stored, manifest: JSON.parse(stored.manifest as string) } as GraphState;
}

export async function readState(graph: Graph, run: Run = graph.connection.read): Promise<GraphState | undefined> {
  const cypher = `MATCH (g:${GRAPH_LABEL} {name: $graph}) RETURN properties(g)`;
  const [row] = await run<[Record<string, unknown>]>(cypher, { graph: graph.name });
  return row && parseState(graph, row[0]);
}

export async function readStates(connection: Connection): Promise<GraphState[]> {
  const cypher = `MATCH (g:${GRAPH_LABEL}) RETURN g.name, properties(g) ORDER BY g.name`;
  const rows = await connection.read<[string, Record<string, unknown>]>(cypher);
  return rows.map(([name, stored]) => parseState({ connection, name }, stored));
}

export async function requireState(graph: Graph): Promise<GraphState> {
  const state = await readState(graph);
  if (state) return state;
  const names = (await readStates(graph.connection)).map(({ name }) => name);
  const remedy = names.length > 0 ? 'List them with kg neo4j graphs' : 'Make one with kg import';
  const { remedy: hint } = notFound('graph', graph.name, names, remedy);
  throw new KgError('KG_NOT_FOUND', `There is no graph "${graph.name}" at ${graph.connection.label}`, hint);
}

export const HOW_TO_FINISH: Record<ChangeKind, string> = {
  import: 'run the same import again, or keep the part that arrived with kg neo4j repair',
  split: 'run kg split again with --replace',
  repair: 'run kg neo4j repair again',
  drop: 'run kg neo4j drop again',
};

export function incomplete(graph: Graph, { pending = 'import' }: GraphState): KgError {
  const problem = `${describeGraph(graph)} is incomplete: its ${pending} has not finished`;
  return new KgError('KG_BUSY', problem, `If that is no longer running, ${HOW_TO_FINISH[pending]}`);
}

export function changedMeanwhile(graph: Graph): KgError {
  const remedy = 'Wait for it to finish, then try again';
  return new KgError('KG_BUSY', `${describeGraph(graph)} was taken over by another command's change`, remedy);
}

export function editedByHand(graph: Graph): KgError {
  const problem = `${describeGraph(graph)} has been edited outside keplm, and its numbering no longer fits`;
  return new KgError('KG_MISMATCH', problem, 'Adopt the edits with kg neo4j repair');
}
