// EasyNLP's entity_emb.txt and rel_emb.txt: a vector a line, with no header and no id.
import { InputError } from 'keplm/core';
import { displayName, excerpt, readLines } from 'keplm/ingest';

export interface VectorTable {
  rows: number;
  width: number;
  /** [rows, width] */
  values: Float32Array;
}

const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const REMEDY = 'Write one vector on each line, as numbers with commas between them, and no header or id';

/** Commas separate the numbers, or blanks on a line that has no comma. */
export async function readVectorFile(path: string, options?: { encoding?: string }): Promise<VectorTable> {
  const file = displayName(path);
  let [rows, width, values] = [0, 0, new Float32Array(0)];
  for await (const { text, line } of readLines(path, options)) {
    const row = text.trim().replace(/,$/, '');
    if (row === '') continue;
    if (line > rows + 1)
      throw new InputError(
        { file, line: rows + 1 },
        "this line is blank, and a vector's id is its line's number",
        REMEDY,
      );
    const fields = row.split(row.includes(',') ? ',' : /\s+/);
    width ||= fields.length;
    if (fields.length !== width)
      throw new InputError({ file, line }, `found ${fields.length} numbers, and the first line has ${width}`, REMEDY);
    if ((rows + 1) * width > values.length) {
      const earlier = values;
      (values = new Float32Array(2 * (rows + 1) * width)).set(earlier);
    }
    fields.forEach((field, at) => {
      const value = DECIMAL.test(field.trim()) ? Math.fround(Number(field)) : NaN;
      if (!Number.isFinite(value)) throw new InputError({ file, line }, `${excerpt(field)} is not a number`, REMEDY);
      values[rows * width + at] = value;
    });
    rows++;
  }
  if (rows === 0) throw new InputError({ file }, 'this file holds no vector', REMEDY);
  return { rows, width, values: values.subarray(0, rows * width) };
}

/** Nine digits give back the same float32. */
export const vectorLine = (vector: Float32Array): string =>
  Array.from(vector, (value) => +value.toPrecision(9)).join(',');
