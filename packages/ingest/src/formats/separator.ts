/** The separators that are recognised, with their names for messages. */
export const SEPARATORS = new Map([
  ['\t', 'tab'],
  [',', 'comma'],
  [';', 'semicolon'],
  ['|', 'vertical bar'],
]);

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
