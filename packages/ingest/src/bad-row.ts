import { InputError, type SourceLocation } from 'keplm/core';

/** What a row parser throws. It is no Error, as a dump may hold millions and a stack trace is costly. */
export class BadRow {
  constructor(
    readonly problem: string,
    readonly remedy: string,
  ) {}
}

export interface RejectedRow extends BadRow {
  at: SourceLocation;
  /** The row as it stood in the file, which may not be valid text. */
  row: Buffer;
}

/** Keeps the row somewhere, or throws to stop the reading. */
export type BadRowHandler = (rejected: RejectedRow) => void;

export const stopAtBadRow: BadRowHandler = ({ at, problem, remedy }) => {
  throw new InputError(at, problem, remedy);
};

/** Part of a value, short enough for a message. */
export const excerpt = (text: string): string => JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}…` : text);
