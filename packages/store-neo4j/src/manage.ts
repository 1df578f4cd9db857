import { KgError, packTriples, StringColumn, type GraphBatch, type JobControl, type TermKind } from 'keplm/core';
import { withStagedGraph } from 'keplm/store';
import { Change } from './change';
import { withConnection, type ServerOptions } from './connection';
import { describeGraph, readStates, requireState, type ChangeKind, type Graph, type GraphOptions } from './graph-state';
import { manifestOf, Numbering } from './numbering';
import { sum, withProgress } from './progress';
import { checkGraphName, ensureSchema, FACT_TABLES, idOf, KINDS, PREDICTED, seekAll, TABLES, typesOf } from './schema';
import { textRow, toText, type TextRow } from './texts';
import { View } from './view';
import { writeNodes } from './write-nodes';

const DELETED_NODES = 2000;
const DELETED_RELATIONSHIPS = 20_000;
const LINK_TYPES = typesOf(TABLES.filter(({ role }) => role !== 'literal'));

/** The label of the entities that have vectors, which keeps one graph's vector indexes from covering another's. */
export const vectorLabel = (graph: Graph): string => `KgVectors_${graph.name}`;

export function withGraph<Result>(options: GraphOptions, use: (graph: Graph) => Promise<Result>): Promise<Result> {
  const name = checkGraphName(options.graph);
  return withConnection(options, (connection) => use({ connection, name }));
}

export interface GraphSummary {
  name: string;
  /** As of the last finished change. */
  entities: number;
  facts: number;
  /** Present while the graph is incomplete. */
  unfinished?: ChangeKind;
}

export async function listGraphs(options: ServerOptions): Promise<GraphSummary[]> {
  return (await withConnection(options, readStates)).map(({ name, manifest, pending }) => ({
    name,
    entities: manifest.linked.entity,
    facts: sum(FACT_TABLES.map(({ type }) => manifest.rows[type])),
    ...(pending && { unfinished: pending }),
  }));
}

/** Whatever state the graph is in. */
async function uncheckedView(graph: Graph): Promise<View> {
  const state = await requireState(graph);
  await ensureSchema(graph.connection);
  return new View(graph, state);
}

async function checkNothingAttached(view: View): Promise<void> {
  for (const kind of Object.values(KINDS)) {
    const [found] = await view.read<[string]>(
      `${seekAll('n', kind)} MATCH (n)-[r]-(other)
       WHERE NOT (r:${typesOf(TABLES)}|${PREDICTED} AND other:KgEntity|KgValue AND other.graph = $graph)
       RETURN type(r) LIMIT 1`,
    );
    if (!found) continue;
    const problem = `${describeGraph(view.graph)} has relationships that keplm did not write, such as one of type ${found[0]}`;
    throw new KgError('KG_EXISTS', problem, 'Pass --detach to delete those too');
  }
}

export interface DropOptions extends GraphOptions, JobControl {
  /** Also deletes relationships that others attached to its nodes. Without it, such a graph is refused. */
  detach?: boolean;
}

/** Deletes a graph's nodes, relationships and vector indexes. */
export function dropGraph(options: DropOptions): Promise<{ nodes: number }> {
  return withGraph(options, async (graph) => {
    const view = await uncheckedView(graph);
    if (!options.detach) await checkNothingAttached(view);
    const change = await Change.begin(graph, { kind: 'drop' }, options);
    const indexes = await graph.connection.read<[string]>(
      'SHOW VECTOR INDEXES YIELD name, labelsOrTypes WHERE $label IN labelsOrTypes RETURN name',
      { label: vectorLabel(graph) },
    );
    for (const [name] of indexes) await graph.connection.write('DROP INDEX $name IF EXISTS', { name });

    const remove = async (cypher: string): Promise<number> =>
      (await change.write<[number]>(() => `${cypher} RETURN count(*)`, {}))[0][0];
    let nodes = 0;
    await withProgress(options, 'Deleting', sum(Object.values(view.manifest.terms)), async (advance) => {
      for (const kind of Object.values(KINDS)) {
        const first = `${seekAll('n', kind)} WITH n LIMIT ${DELETED_NODES}`;
        const relationships = `${first} MATCH (n)-[r]-() WITH DISTINCT r LIMIT ${DELETED_RELATIONSHIPS} DELETE r`;
        for (let removed = DELETED_NODES; removed === DELETED_NODES; nodes += removed) {
          // A hub's relationships would not fit one transaction.
          while ((await remove(relationships)) === DELETED_RELATIONSHIPS) advance(0);
          advance((removed = await remove(`${first} DETACH DELETE n`)));
        }
      }
    });
    await change.removeGraphNode();
    return { nodes };
  });
}

async function checkReadable(view: View): Promise<void> {
  const refuse = (what: string): never => {
    throw new KgError('KG_BAD_INPUT', `${describeGraph(view.graph)} has ${what}`, 'Mend or delete it in Cypher');
  };
  for (const { label, key } of Object.values(KINDS)) {
    const [odd] = await view.read(
      `MATCH (n:${label} {graph: $graph}) WHERE NOT (n.${key} IS :: STRING NOT NULL AND n.name IS :: STRING
         AND n.description IS :: STRING AND n.aliases IS :: LIST<STRING> AND n.types IS :: LIST<STRING>)
       RETURN elementId(n) LIMIT 1`,
    );
    if (odd) refuse(`a ${label} whose ${key} or text is not made of strings, with the element id ${odd[0]}`);
  }
  const [odd] = await view.read(
    `${seekAll('n', KINDS.entity)} MATCH (n)-[r:${typesOf(TABLES)}]->(t)
     WHERE NOT (r.relation IS :: STRING NOT NULL AND coalesce(t.graph = $graph, false)
       AND CASE WHEN r:${LINK_TYPES} THEN t:KgEntity ELSE t:KgValue END) RETURN type(r), elementId(r) LIMIT 1`,
  );
  if (odd) refuse(`a ${odd[0]} that has no relation or leads out of it, with the element id ${odd[1]}`);
}

/** Reads what is there, trusting none of its numbers. */
async function* readAsFound(view: View): AsyncGenerator<GraphBatch> {
  for (const kind of ['entity', 'relation'] as const) {
    const cypher = `${seekAll('n', KINDS[kind])} WITH n ORDER BY n.order RETURN ${textRow(kind, true)}`;
    for await (const page of view.stream<[TextRow]>(cypher)) {
      yield { kind: 'text', of: kind, texts: page.map(([row]) => toText(row)) };
    }
  }
  for (const { role, split, type, tail } of TABLES) {
    const cypher = `${seekAll('n', KINDS.entity)} MATCH (n)-[r:${type}]->(t)
      OPTIONAL MATCH (p:KgRelation {graph: $graph, id: r.relation})
      RETURN ${idOf('n', KINDS.entity)}, coalesce(p.fullId, r.relation), ${idOf('t', tail)}`;
    for await (const page of view.stream<string[]>(cypher)) {
      const triples = page.map(([head, relation, tail]) => ({ head, relation, tail }));
      yield packTriples(triples, split, role);
    }
  }
}

/** The ids that are still in a link, in the order that they had. */
async function stillLinked(view: View): Promise<Record<TermKind, StringColumn>> {
  const column = async (cypher: string): Promise<StringColumn> => {
    const ids: string[] = [];
    for await (const page of view.stream<[string]>(cypher)) ids.push(...page.flat());
    return StringColumn.from(ids);
  };
  const entities = seekAll('n', KINDS.entity);
  return {
    entity: await column(
      `${entities} AND EXISTS { (n)-[:${LINK_TYPES}]-() } RETURN ${idOf('n', KINDS.entity)} ORDER BY n.index`,
    ),
    relation: await column(
      `${entities} MATCH (n)-[r:${LINK_TYPES}]->() WITH DISTINCT r.relation AS key
       MATCH (p:KgRelation {graph: $graph, id: key}) RETURN ${idOf('p', KINDS.relation)} ORDER BY p.index`,
    ),
  };
}

/** Numbers and counts a graph anew as it stands, after edits in Cypher or part of an import, and marks it complete. */
export function repairGraph(options: GraphOptions & JobControl): Promise<GraphSummary> {
  return withGraph(options, async (graph) => {
    await checkReadable(await uncheckedView(graph));
    const change = await Change.begin(graph, { kind: 'repair' }, options);
    const view = await uncheckedView(graph);
    const { split, repeatedRows } = view.manifest;
    const origin = { linked: await stillLinked(view), split, repeatedRows };
    // The signal is left to the change, which says truly what a stop leaves behind.
    return withStagedGraph(readAsFound(view), { reporter: options.reporter, origin }, async (staged) => {
      const manifest = manifestOf(staged);
      await withProgress(options, 'Writing', sum(Object.values(manifest.terms)), async (advance) => {
        for (const kind of Object.values(KINDS)) {
          const numbering = new Numbering(staged.terms[kind.name]).numberTheRest();
          await writeNodes(change, staged, { kind, numbering, mode: 'replace' }, advance);
        }
      });
      const unused = `${seekAll('n', KINDS.value)} AND NOT EXISTS { (n)--() }
        WITH n LIMIT ${DELETED_RELATIONSHIPS} DELETE n RETURN count(*)`;
      while ((await change.write<[number]>(() => unused, {}))[0][0] > 0);
      await change.finish(manifest);
      return { name: graph.name, entities: manifest.linked.entity, facts: sum(Object.values(staged.stats.triples)) };
    });
  });
}
