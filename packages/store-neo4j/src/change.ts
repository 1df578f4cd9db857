import { randomUUID } from 'node:crypto';
import { KgError, type JobControl } from 'keplm/core';
import type { Run, Values } from './connection';
import {
  changedMeanwhile,
  describeGraph,
  emptyManifest,
  HOW_TO_FINISH,
  incomplete,
  parseState,
  type ChangeKind,
  type Graph,
  type GraphState,
  type Manifest,
} from './graph-state';
import { ensureSchema, FORMAT, GRAPH_LABEL, TABLES, type Table } from './schema';

/** While one transaction commits, a second runs and a third is on its way. */
const IN_FLIGHT = 3;

/** Raising the counter takes the node's lock, so that what is read after it stays true until the commit. */
const LOCK = `MATCH (g:${GRAPH_LABEL} {name: $graph}) SET g.transactions = g.transactions + 1
  WITH g WHERE g.revision = $revision`;

export interface ChangeRequest {
  kind: ChangeKind;
  /** Only a change with the same digest may go on with an unfinished import. */
  digest?: string;
  /** The revision that the change was worked out from. */
  basedOn?: string;
}

/** Calls `write` for each item, a few at a time. After a failure it starts no more, and waits for the rest. */
export async function inFlight<Item>(items: Iterable<Item>, write: (item: Item) => Promise<void>): Promise<void> {
  const queue = items[Symbol.iterator]();
  const failures: unknown[] = [];
  const work = async (): Promise<void> => {
    for (let next; failures.length === 0 && !(next = queue.next()).done;) await write(next.value);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, () => work().catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
}

/** The starts and ends that cut `count` things into batches. */
export function* ranges(count: number, size: number): Generator<[from: number, to: number]> {
  for (let from = 0; from < count; from += size) yield [from, Math.min(count, from + size)];
}

/**
 * A change that takes many transactions. The graph is marked incomplete from its start to its finish. Running it again
 * takes the graph over at once, with no lease to wait out, and the earlier run can then commit nothing more.
 */
export class Change {
  private readonly revision = randomUUID();
  /** The state that it found. */
  base!: GraphState;

  private constructor(
    readonly graph: Graph,
    private readonly kind: ChangeKind,
    readonly control: JobControl,
  ) {}

  static async begin(graph: Graph, request: ChangeRequest, control: JobControl): Promise<Change> {
    await ensureSchema(graph.connection);
    const change = new Change(graph, request.kind, control);
    await graph.connection.transaction((run) => change.claim(run, request));
    return change;
  }

  private async claim(run: Run, { kind, digest = '', basedOn }: ChangeRequest): Promise<void> {
    const { graph, revision } = this;
    const [[stored]] = await run<[Record<string, unknown>]>(
      `MERGE (g:${GRAPH_LABEL} {name: $graph})
       ON CREATE SET g.format = ${FORMAT}, g.manifest = $manifest, g.complete = true
       SET g.transactions = coalesce(g.transactions, 0) + 1 RETURN properties(g)`,
      { graph: graph.name, manifest: JSON.stringify(emptyManifest()) },
    );
    const state = parseState(graph, stored);
    if (state.revision === revision) return;
    const mayGoOn = kind === 'drop' || kind === 'repair' || (state.pending === kind && state.digest === digest);
    if (!state.complete && !mayGoOn) throw incomplete(graph, state);
    if (basedOn !== undefined && basedOn !== state.revision) throw changedMeanwhile(graph);
    this.base = state;
    await run(
      `MATCH (g:${GRAPH_LABEL} {name: $graph}) SET g += $marks, g.added = coalesce(g.added, $none)
       REMOVE g.needsIndexes`,
      { graph: graph.name, marks: { revision, complete: false, pending: kind, digest }, none: TABLES.map(() => 0) },
    );
  }

  private async locked<Row extends unknown[]>(run: Run, cypher: string, values?: Values): Promise<Row> {
    const [row] = await run<Row>(`${LOCK} ${cypher}`, { ...values, graph: this.graph.name, revision: this.revision });
    if (!row) throw changedMeanwhile(this.graph);
    return row;
  }

  /**
   * One transaction. `statement` is told whether its work may have been done already. With a `table`, it returns the
   * number of rows that it added there, which is put on record in the same commit.
   */
  async write<Row extends unknown[]>(
    statement: (isRetry: boolean) => string,
    batch: Values,
    table?: Table,
  ): Promise<Row[]> {
    const { graph } = this;
    if (this.control.signal?.aborted) {
      const problem = `Stopped. ${describeGraph(graph)} is marked incomplete`;
      throw new KgError('KG_INTERRUPTED', problem, `To go on, ${HOW_TO_FINISH[this.kind]}`);
    }
    return graph.connection.transaction(async (run, isRetry) => {
      // The lost attempt may still be committing, and what it wrote must be seen.
      if (isRetry) await this.locked(run, 'RETURN 1');
      // Inside a map, lists of any size share one plan.
      const rows = await run<Row>(statement(isRetry), { graph: graph.name, batch });
      // Locking last lets statements run side by side, while commits, which lock their nodes, take turns.
      const added = TABLES.map((each) => (each === table ? rows[0][0] : 0));
      await this.locked(run, 'SET g.added = [i IN range(0, size($added) - 1) | g.added[i] + $added[i]] RETURN 1', {
        added,
      });
      return rows;
    });
  }

  /** The new rows of each table, with those of earlier tries at this change. */
  async added(): Promise<number[]> {
    const { connection } = this.graph;
    return (await connection.transaction((run) => this.locked<[number[]]>(run, 'RETURN g.added')))[0];
  }

  async finish(manifest: Manifest): Promise<void> {
    const cypher = 'SET g.manifest = $manifest, g.complete = true REMOVE g.pending, g.digest, g.added RETURN 1';
    await this.graph.connection.transaction((run) => this.locked(run, cypher, { manifest: JSON.stringify(manifest) }));
  }

  async removeGraphNode(): Promise<void> {
    await this.graph.connection.write(`${LOCK} DETACH DELETE g`, { graph: this.graph.name, revision: this.revision });
  }
}
