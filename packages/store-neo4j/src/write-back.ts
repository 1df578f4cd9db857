// What models have learnt, put beside the facts. Stores read none of it, so it never marks a graph incomplete.
import { KgError, type JobControl } from 'keplm/core';
import { inFlight, ranges } from './change';
import { describeGraph, type Graph, type GraphOptions } from './graph-state';
import { vectorLabel, withGraph } from './manage';
import { viewOf } from './neo4j-store';
import { propertiesOf } from './numbering';
import { withProgress } from './progress';
import { awaitIndex, FACT_TABLES, keyOf, KINDS, PREDICTED, seek, typesOf } from './schema';
import type { View } from './view';

const MOST_DIMENSIONS = 4096;
const BATCH_NUMBERS = 250_000;
const BATCH_ROWS = 5000;
const RESERVED = ['graph', ...Object.keys(propertiesOf(KINDS.entity))];

export interface Vectors {
  count: number;
  dim: number;
  id(row: number): string;
  /** [count, dim] */
  data: Float32Array;
  similarity: 'cosine' | 'euclidean';
}

export interface WrittenVectors {
  vectors: number;
  /** Entities that have a vector, and that the graph lacks. */
  missing: number;
  dim: number;
  property: string;
  /** The name to give `db.index.vector.queryNodes`. */
  index: string;
  similarity: Vectors['similarity'];
}

function checkStop({ signal }: JobControl): void {
  if (signal?.aborted) throw new KgError('KG_INTERRUPTED', 'Stopped, with a part written', 'Run the command again');
}

/** Runs `cypher` on all the entities `n`, in batches. */
async function forAllEntities({ graph, manifest }: View, cypher: string, values = {}): Promise<void> {
  const page = `${seek('n', KINDS.entity, 'order', '>= $from AND n.order < $to')} WITH n ${cypher}`;
  for (const [from, to] of ranges(manifest.terms.entity, BATCH_ROWS)) {
    await graph.connection.write(page, { ...values, graph: graph.name, from, to });
  }
}

async function countKnown(graph: Graph, { count, id }: Vectors): Promise<number> {
  let known = 0;
  for (const [from, to] of ranges(count, BATCH_ROWS)) {
    const keys = Array.from({ length: to - from }, (_, i) => keyOf(id(from + i)));
    const cypher = `UNWIND $keys AS key ${seek('n', KINDS.entity, 'id', '= key')} RETURN count(*)`;
    known += (await graph.connection.read<[number]>(cypher, { graph: graph.name, keys }))[0][0];
  }
  return known;
}

/** Replaces the vectors in a property. The index is made last, so that it never serves a mix of two models. */
export async function writeVectors(
  options: GraphOptions & JobControl & { property?: string },
  vectors: Vectors,
): Promise<WrittenVectors> {
  const { property = 'embedding' } = options;
  const { count, dim, data, similarity } = vectors;
  if (!/^[A-Za-z]\w{0,63}$/.test(property) || RESERVED.includes(property)) {
    const remedy = `Use letters, digits and underscores, and none of ${RESERVED.join(', ')}`;
    throw new KgError('KG_USAGE', `Vectors cannot go in the property "${property}"`, remedy);
  }
  if (dim > MOST_DIMENSIONS) {
    const problem = `The vectors have ${dim} numbers, and Neo4j indexes up to ${MOST_DIMENSIONS}`;
    throw new KgError('KG_LIMIT', problem, 'Train with a smaller --dim');
  }
  return withGraph(options, async (graph) => {
    const { connection } = graph;
    const view = await viewOf(graph);
    const known = await countKnown(graph, vectors);
    if (known === 0) {
      const remedy = 'Name the graph that it was trained on';
      throw new KgError('KG_MISMATCH', `${describeGraph(graph)} has none of the run's entities`, remedy);
    }
    const [label, index] = [`\`${vectorLabel(graph)}\``, `kg:${graph.name}:${property}`];
    await connection.write('DROP INDEX $index IF EXISTS', { index });
    await forAllEntities(view, `REMOVE n.\`${property}\``);
    await withProgress(options, 'Writing vectors', count, (advance) =>
      inFlight(ranges(count, Math.min(BATCH_ROWS, Math.ceil(BATCH_NUMBERS / dim))), async ([from, to]) => {
        checkStop(options);
        const rows = Array.from({ length: to - from }, (_, i) => [
          keyOf(vectors.id(from + i)),
          Array.from(data.subarray((from + i) * dim, (from + i + 1) * dim)),
        ]);
        await connection.write(
          `UNWIND $rows AS row ${seek('n', KINDS.entity, 'id', '= row[0]')} SET n:${label}
           WITH n, row CALL db.create.setNodeVectorProperty(n, $property, row[1])`,
          { graph: graph.name, property, rows },
        );
        advance(to - from);
      }),
    );
    await connection.write(
      `CREATE VECTOR INDEX $index IF NOT EXISTS FOR (n:${label}) ON n.\`${property}\` OPTIONS {indexConfig:
       {\`vector.dimensions\`: toInteger($dim), \`vector.similarity_function\`: $similarity,
        \`vector.quantization.enabled\`: false}}`,
      { index, dim, similarity },
    );
    options.reporter?.message('Waiting for the server to build the vector index.');
    await awaitIndex(connection, index);
    return { vectors: known, missing: count - known, dim, property, index, similarity };
  });
}

export interface PredictedLink {
  head: string;
  relation: string;
  tail: string;
  score: number;
}

export interface PredictionOptions extends GraphOptions, JobControl {
  /** Marks the links, and keeps them apart from another model's. */
  model: string;
  /** First deletes this model's earlier links. */
  replace?: boolean;
}

/** Leaves out a link that the graph has as a fact, or that names an entity which it lacks. */
export function writePredictions(
  options: PredictionOptions,
  links: readonly PredictedLink[],
): Promise<{ written: number; skipped: number }> {
  const { model } = options;
  const keyed = links.map(({ head, relation, tail, score }) => [...[head, relation, tail].map(keyOf), score]);
  const rows = [...new Map(keyed.map((row) => [JSON.stringify(row.slice(0, 3)), row])).values()];
  return withGraph(options, async (graph) => {
    const view = await viewOf(graph);
    if (options.replace)
      await forAllEntities(view, `MATCH (n)-[r:${PREDICTED} {model: $model}]->() DELETE r`, { model });
    let written = 0;
    await withProgress(options, 'Writing links', rows.length, async (advance) => {
      for (const [from, to] of ranges(rows.length, BATCH_ROWS)) {
        checkStop(options);
        const [[merged]] = await graph.connection.write<[number]>(
          `UNWIND $rows AS row ${seek('h', KINDS.entity, 'id', '= row[0]')} ${seek('t', KINDS.entity, 'id', '= row[2]')}
           WITH h, t, row WHERE NOT EXISTS { (h)-[:${typesOf(FACT_TABLES)} {relation: row[1]}]->(t) }
           MERGE (h)-[r:${PREDICTED} {relation: row[1], model: $model}]->(t) SET r.score = row[3] RETURN count(*)`,
          { graph: graph.name, model, rows: rows.slice(from, to) },
        );
        written += merged;
        advance(to - from);
      }
    });
    return { written, skipped: rows.length - written };
  });
}
