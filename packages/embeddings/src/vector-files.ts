import { writeAtomically, writeSafetensors, type StreamedTensor } from 'keplm/engine';

export interface VectorLabel {
  id: string;
  name: string;
}

/** Each of the table's pieces holds whole rows. */
type VectorWriter = (path: string, table: StreamedTensor, labelAt: (row: number) => VectorLabel) => Promise<void>;

/** Joins lines into pieces large enough to write efficiently. */
function* lines(count: number, lineAt: (row: number) => string): Generator<string> {
  let piece = '';
  for (let row = 0; row < count; row++) {
    piece += `${lineAt(row)}\n`;
    if (piece.length < 2 ** 16 && row < count - 1) continue;
    yield piece;
    piece = '';
  }
}

/** Where a binary file's ids and names go, one JSON object for each row. */
export const namesPathOf = (path: string): string => `${path}.names.jsonl`;

const withNames =
  (write: (path: string, table: StreamedTensor) => Promise<void>): VectorWriter =>
  async (path, table, labelAt) => {
    await writeAtomically(
      namesPathOf(path),
      lines(table.shape[0], (row) => JSON.stringify(labelAt(row))),
    );
    await write(path, table);
  };

function writeNpy(path: string, { pieces, shape }: StreamedTensor): Promise<void> {
  // Version 1.0: magic, version, the header's length, then the header, padded so that the data starts at byte 128.
  const header = `${`{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(', ')}), }`.padEnd(117)}\n`;
  function* parts(): Generator<string | ArrayBufferView> {
    yield* [Buffer.from('\x93NUMPY\x01\x00', 'latin1'), Uint16Array.of(header.length), header];
    yield* pieces();
  }
  return writeAtomically(path, parts());
}

/** The format splits at white space and needs distinct words, so a name that is taken gets its id appended. */
const writeWord2vec: VectorWriter = (path, { pieces, shape: [count, width] }, labelAt) => {
  const vectors = (function* () {
    for (const piece of pieces()) for (let at = 0; at < piece.length; at += width) yield piece.subarray(at, at + width);
  })();
  const asWord = (text: string): string => text.replace(/[\s\p{Cc}]/gu, '_');
  const taken = new Set<string>();
  const lineAt = (row: number): string => {
    const { id, name } = labelAt(row);
    let line = asWord(name);
    while (taken.has(line)) line += `#${asWord(id)}`;
    taken.add(line);
    // Nine digits give a float32 back exactly.
    for (const value of vectors.next().value!) line += ` ${value.toPrecision(9)}`;
    return line;
  };
  return writeAtomically(
    path,
    lines(count + 1, (line) => (line === 0 ? `${count} ${width}` : lineAt(line - 1))),
  );
};

export const VECTOR_WRITERS = {
  npy: withNames(writeNpy),
  safetensors: withNames((path, table) => writeSafetensors(path, [['embeddings', table]])),
  word2vec: writeWord2vec,
} satisfies Record<string, VectorWriter>;

export type VectorFormat = keyof typeof VECTOR_WRITERS;
