import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { stringify } from 'csv-stringify/sync';
import { writeAtomically } from 'keplm/engine';
import { asSpreadsheetText } from 'keplm/ingest';
import type { TaskPrediction } from './predict-task';

/** The prediction alone, on one line. */
const bare = ({ prediction }: TaskPrediction): string =>
  [prediction]
    .flat()
    .join(' ')
    .replace(/[\t\r\n]+/g, ' ');

export const isBare = (file: string): boolean => /\.(txt|tsv|csv)(\.gz)?$/i.test(file);

function lineOf(prediction: TaskPrediction, file: string): string {
  if (!isBare(file)) return `${JSON.stringify(prediction)}\n`;
  if (/\.txt(\.gz)?$/i.test(file)) return `${bare(prediction)}\n`;
  // An answer is the user's own text, and must not become a formula in a spreadsheet.
  const cell = asSpreadsheetText(bare(prediction));
  return /\.csv(\.gz)?$/i.test(file) ? stringify([[cell]], { quoted_empty: true }) : `${cell}\n`;
}

export async function writePredictions(predictions: readonly TaskPrediction[], file: string): Promise<void> {
  const lines = predictions.map((prediction) => lineOf(prediction, file));
  await mkdir(dirname(file), { recursive: true });
  await writeAtomically(file, file.endsWith('.gz') ? [gzipSync(lines.join(''))] : lines);
}
