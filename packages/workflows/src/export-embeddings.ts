import { mkdir } from 'node:fs/promises';
import { dirname, extname, resolve } from 'node:path';
import { KgError, type IndexedGraph } from 'keplm/core';
import { ENTITY_TABLE, namesPathOf, VECTOR_WRITERS, type VectorFormat } from 'keplm/embeddings';
import { SafetensorsFile, type StreamedTensor } from 'keplm/engine';
import { Run, RUN_FILES } from 'keplm/trainer';
import { LinkRun, withLinkModel, type RunOptions } from './link-model';
import { namedAt, type Named } from './resolve-names';

export interface ExportEmbeddingsOptions extends RunOptions {
  out: string;
  /** By default the one that the file's name shows. */
  format?: VectorFormat;
  /** The relation table, as stored, in place of the entities. */
  relations?: boolean;
}

export interface ExportedEmbeddings {
  files: string[];
  format: VectorFormat;
  vectors: number;
  dim: number;
}

const FORMAT_BY_ENDING: Record<string, VectorFormat> = {
  '.npy': 'npy',
  '.safetensors': 'safetensors',
  '.txt': 'word2vec',
  '.vec': 'word2vec',
  '.w2v': 'word2vec',
};

/** Writes a run's vectors with their ids and names. */
export async function exportEmbeddings(options: ExportEmbeddingsOptions): Promise<ExportedEmbeddings> {
  const { out, format = FORMAT_BY_ENDING[extname(out).toLowerCase()] } = options;
  if (!Object.hasOwn(VECTOR_WRITERS, format)) {
    throw new KgError('KG_USAGE', `The format of ${out} is not known`, 'Give --format npy, safetensors or word2vec');
  }
  if (Object.values(RUN_FILES).some((name) => resolve(options.run, name) === resolve(out))) {
    throw new KgError('KG_EXISTS', `${out} is a part of the run`, 'Give another --out');
  }
  async function write(graph: IndexedGraph, table: StreamedTensor): Promise<ExportedEmbeddings> {
    const vocabulary = options.relations ? graph.relations : graph.entities;
    const labelAt = (row: number): Named => {
      const { id, name } = namedAt(vocabulary, row % vocabulary.ids.length);
      return row < vocabulary.ids.length ? { id, name } : { id: `${id}^-1`, name: `${name}^-1` };
    };
    await mkdir(dirname(out), { recursive: true });
    await VECTOR_WRITERS[format](out, table, labelAt);
    return {
      files: format === 'word2vec' ? [out] : [out, namesPathOf(out)],
      format,
      vectors: table.shape[0],
      dim: table.shape[1],
    };
  }

  if ((await Run.open(options.run)).manifest.kind === 'embeddings') {
    // The table goes from file to file, since it may be larger than memory.
    const { run, graph } = await LinkRun.open(options.run);
    const name = options.relations ? 'relations' : ENTITY_TABLE;
    return SafetensorsFile.use(run.path('model'), (file) => write(graph, file.stream(name)));
  }
  return withLinkModel(options, ({ graph, entities, relations }) => {
    const { shape, data } = options.relations ? relations.parameter : entities;
    return write(graph, { shape, pieces: () => [data] });
  });
}
