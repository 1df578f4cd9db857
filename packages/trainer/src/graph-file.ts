import { SPLITS, StringColumn, type IndexedGraph, type Vocabulary } from 'keplm/core';
import { SafetensorsFile, writeSafetensors, type StoredTensor } from 'keplm/engine';

/** Writes the id maps, the names, every split, and the descriptions if the graph was loaded with them. */
export async function writeGraphFile(path: string, graph: IndexedGraph): Promise<void> {
  const tensors = new Map<string, StoredTensor>();
  for (const kind of ['entities', 'relations'] as const) {
    for (const field of ['ids', 'names', 'descriptions'] as const) {
      const column = graph[kind][field];
      if (!column) continue;
      const { bytes, offsets } = column;
      tensors.set(`${kind}.${field}.offsets`, { data: offsets, shape: [offsets.length] });
      tensors.set(`${kind}.${field}.bytes`, { data: bytes, shape: [bytes.length] });
    }
  }
  for (const kind of ['triples', 'negatives'] as const) {
    for (const [split, data] of Object.entries(graph[kind]))
      tensors.set(`${kind}.${split}`, { data, shape: [data.length / 3, 3] });
  }
  // The widest elements go first, which keeps every tensor aligned.
  await writeSafetensors(
    path,
    [...tensors].sort(([, a], [, b]) => b.data.BYTES_PER_ELEMENT - a.data.BYTES_PER_ELEMENT),
  );
}

export function readGraphFile(path: string): Promise<IndexedGraph> {
  return SafetensorsFile.use(path, async (file) => {
    const column = async (name: string): Promise<StringColumn> =>
      new StringColumn(
        Buffer.from((await file.read(`${name}.bytes`, Uint8Array)).buffer),
        await file.read(`${name}.offsets`, Uint32Array),
      );
    const vocabulary = async (kind: string): Promise<Vocabulary> => ({
      ids: await column(`${kind}.ids`),
      names: await column(`${kind}.names`),
      ...(file.entries.has(`${kind}.descriptions.bytes`) && { descriptions: await column(`${kind}.descriptions`) }),
    });
    const [train, valid, test] = await Promise.all(SPLITS.map((split) => file.read(`triples.${split}`, Int32Array)));
    return {
      entities: await vocabulary('entities'),
      relations: await vocabulary('relations'),
      triples: { train, valid, test },
      negatives: {
        valid: await file.read('negatives.valid', Int32Array),
        test: await file.read('negatives.test', Int32Array),
      },
    };
  });
}
