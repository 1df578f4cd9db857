import type { StagedGraph } from 'keplm/store';
import { inFlight, ranges, type Change } from './change';
import { nodeOf, Numbering, propertiesOf, type NodeProperties, type PropertyType } from './numbering';
import { keyOf, seek, type NodeKind } from './schema';

const BATCH_NODES = 5000;
const BATCH_CHARACTERS = 2_000_000;

/** `create`: the nodes are known to be new. `merge`: text is added as an import adds it. `replace`: it is set. */
export type NodeMode = 'create' | 'merge' | 'replace';

/** Numbers an import's terms, keeping the numbers of those that the graph has. */
export async function numberTerms(change: Change, staged: StagedGraph, kind: NodeKind): Promise<Numbering> {
  const { graph, base } = change;
  const terms = staged.terms[kind.name];
  const linked = kind.name === 'value' ? 0 : base.manifest.linked[kind.name];
  const numbering = new Numbering(terms, base.manifest.terms[kind.name], linked);
  await inFlight(ranges(numbering.terms > 0 ? terms.count : 0, BATCH_NODES), async ([from, to]) => {
    const keys = Array.from({ length: to - from }, (_, i) => keyOf(terms.id(from + i)));
    const [[found]] = await graph.connection.read<[[number, number | null, number | null][]]>(
      `UNWIND range(0, size($batch.keys) - 1) AS i ${seek('n', kind, kind.key, '= $batch.keys[i]')}
       RETURN collect([i, n.order, n.index])`,
      { graph: graph.name, batch: { keys } },
    );
    for (const [i, order, index] of found) numbering.keep(from + i, order, index);
  });
  return numbering.numberTheRest();
}

function statementFor(kind: NodeKind, mode: NodeMode): string {
  const given = (name: string, type: PropertyType): string =>
    type === 'int' ? `toInteger($batch.${name}[i])` : `$batch.${name}[i]`;
  const merged = (name: string, type: PropertyType): string => {
    const [old, fresh] = [`n.${name}`, given(name, type)];
    if (mode === 'replace') return fresh;
    // The count is of this import alone, so it is right only for a new node.
    if (name === 'neighbors') return `coalesce(${old}, ${fresh})`;
    if (type !== 'string[]') return `coalesce(${fresh}, ${old})`;
    return `coalesce(${old} + [item IN ${fresh} WHERE NOT item IN ${old}], ${old}, ${fresh})`;
  };
  const properties = Object.entries(propertiesOf(kind));
  const list = (value: typeof given, skipped?: string): string =>
    properties.flatMap(([name, type]) => (name === skipped ? [] : `${name}: ${value(name, type)}`)).join(', ');
  const write =
    mode === 'create'
      ? `CREATE (n:${kind.label} {graph: $graph, ${list(given)}})`
      : `MERGE (n:${kind.label} {graph: $graph, ${kind.key}: ${given(kind.key, 'string')}})
         SET n += {${list(merged, kind.key)}}`;
  return `UNWIND range(0, size($batch.order) - 1) AS i ${write} RETURN collect(id(n))`;
}

type Columns = Record<string, NodeProperties[string][]>;

/** A list for each property, which ends with its last value: Cypher reads null past the end. */
function* batchesOf(
  kind: NodeKind,
  count: number,
  nodeAt: (term: number) => NodeProperties,
): Generator<[first: number, Columns]> {
  const names = Object.keys(propertiesOf(kind));
  for (let term = 0; term < count;) {
    const first = term;
    const columns: Columns = Object.fromEntries(names.map((name) => [name, []]));
    for (let characters = 0; term < Math.min(count, first + BATCH_NODES) && characters < BATCH_CHARACTERS; term++) {
      const node = nodeAt(term);
      for (const name of names) {
        const value = node[name];
        if (value === undefined) continue;
        columns[name][term - first] = value;
        if (typeof value !== 'number') characters += String(value).length;
      }
    }
    yield [first, columns];
  }
}

/** Returns the server's number for each term's node. */
export async function writeNodes(
  change: Change,
  staged: StagedGraph,
  { kind, numbering, mode }: { kind: NodeKind; numbering: Numbering; mode: NodeMode },
  advance: (nodes: number) => void,
): Promise<Float64Array> {
  const nodes = new Float64Array(staged.terms[kind.name].count);
  const statement = (isRetry: boolean): string => statementFor(kind, isRetry && mode === 'create' ? 'merge' : mode);
  const batches = batchesOf(kind, nodes.length, (term) => nodeOf(staged, kind.name, numbering, term));
  await inFlight(batches, async ([first, columns]) => {
    const [[numbers]] = await change.write<[number[]]>(statement, columns);
    nodes.set(numbers, first);
    advance(numbers.length);
  });
  return nodes;
}
