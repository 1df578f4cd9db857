import { KgError, type SourceLocation, formatBytes } from 'keplm/core';

/** The longest line, or record of several lines. The largest Wikidata entities take a few megabytes. */
export const MAX_LINE_BYTES = 64e6;
/** Graph dumps shrink by 3 to 50 times. A file that grows by more than this, once it is large, is no dump. */
export const MAX_EXPANSION = 500;
export const EXPANSION_CHECKED_FROM_BYTES = 256e6;

/** `what` is a line or a record that has passed `limit`. */
export const tooLong = (
  { file, line }: SourceLocation,
  what: string,
  remedy: string,
  limit = MAX_LINE_BYTES,
): KgError => new KgError('KG_LIMIT', `${file}:${line}: this ${what} is longer than ${formatBytes(limit)}`, remedy);
