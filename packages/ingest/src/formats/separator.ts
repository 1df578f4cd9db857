import { resemblesHeader } from './table';

/** The separators that are recognised, with their names for messages. */
export const SEPARATORS = new Map([
  ['\t', 'tab'],
  [',', 'comma'],
  [';', 'semicolon'],
  ['|', 'vertical bar'],
]);

/** The separator under which the first line that has three fields is a header, if there is one. */
export function headerSeparator(lines: string[]): string | undefined {
  const separators = [...SEPARATORS.keys()];
  const first = lines.find((line) => separators.some((separator) => line.split(separator, 3).length === 3)) ?? '';
  return separators.find((separator) => resemblesHeader(first.replaceAll('"', '').split(separator)));
}

/** The separator that gives the most of these lines three fields or more, if any does. Ties go to the commoner kind. */
export function findSeparator(lines: string[]): string | undefined {
  const unquoted = lines.map((line) => line.replace(/(^|[\t,;|])"[^"\t]*"/g, '$1'));
  let best: { separator?: string; rows: number } = { rows: 0 };
  for (const separator of SEPARATORS.keys()) {
    const rows = unquoted.filter((line) => line.split(separator, 3).length === 3).length;
    if (rows > best.rows) best = { separator, rows };
  }
  return best.separator;
}
