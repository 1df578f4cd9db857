import { ranges } from './change';
import type { Run, Values } from './connection';
import { changedMeanwhile, readState, type Graph, type GraphState, type Manifest } from './graph-state';
import { sum } from './progress';
import { seek, type NodeKind, type Table } from './schema';

const PAGE_ROWS = 50_000;

export interface Scan {
  kind: NodeKind;
  /** `index` passes over the nodes that are in no link. */
  by: 'order' | 'index';
  /** Nodes in a page. */
  size: number;
}

/** Reads one revision of a graph. Neo4j has no snapshots, so long reads check that no change has begun meanwhile. */
export class View {
  readonly manifest: Manifest;

  constructor(
    readonly graph: Graph,
    readonly state: Pick<GraphState, 'manifest' | 'complete'> & { revision?: string },
  ) {
    this.manifest = state.manifest;
  }

  /** The statement finds `values` in the map `$given`, so that it has one plan whatever their types and sizes. */
  readonly read: Run = (cypher, given = {}) => this.graph.connection.read(cypher, { graph: this.graph.name, given });

  async verify(): Promise<void> {
    if ((await readState(this.graph))?.revision !== this.state.revision) throw changedMeanwhile(this.graph);
  }

  async *stream<Row extends unknown[]>(cypher: string, given: Values = {}): AsyncGenerator<Row[]> {
    yield* this.graph.connection.stream<Row>(cypher, { graph: this.graph.name, given });
    await this.verify();
  }

  /** Runs `cypher` on the nodes `n`, a page at a time, each in a transaction of its own. */
  async *scan<Row extends unknown[]>({ kind, by, size }: Scan, cypher: string, given?: Values): AsyncGenerator<Row[]> {
    const { terms, linked } = this.manifest;
    const count = by === 'index' && kind.name !== 'value' ? linked[kind.name] : terms[kind.name];
    const page = `${seek('n', kind, by, `>= $given.from AND n.${by} < $given.to`)} WITH n ${cypher}`;
    for (const [from, to] of ranges(count, size)) yield await this.read<Row>(page, { ...given, from, to });
    await this.verify();
  }

  /** How many heads make a page of these tables' triples, on average. */
  headsPerPage(tables: Table[]): number {
    const rows = sum(tables.map(({ type }) => this.manifest.rows[type]));
    return Math.max(1, Math.floor(PAGE_ROWS / Math.max(1, rows / Math.max(1, this.manifest.linked.entity))));
  }
}
