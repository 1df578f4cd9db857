/** Callers branch on these, never on a message's wording. */
export type ErrorCode =
  | 'KG_USAGE'
  | 'KG_BAD_INPUT'
  | 'KG_NOT_FOUND'
  | 'KG_EXISTS'
  | 'KG_BUSY'
  | 'KG_MISMATCH'
  | 'KG_LIMIT'
  | 'KG_UNSUPPORTED'
  | 'KG_NETWORK'
  | 'KG_NOT_FINITE'
  | 'KG_INTERRUPTED';

/** A failure that the user can mend. The command line prints its message alone, with no stack trace. */
export class KgError extends Error {
  override readonly name: string = 'KgError';

  constructor(
    readonly code: ErrorCode,
    readonly problem: string,
    readonly remedy: string,
    options?: ErrorOptions,
  ) {
    super(`${problem}. ${remedy}${remedy.endsWith('?') ? '' : '.'}`, options);
  }
}

export interface SourceLocation {
  file: string;
  /** Counted from 1. Absent where the fault is the file's as a whole. */
  line?: number;
}

/** Bad content in a file: names the file, the line, the cause and the remedy. */
export class InputError extends KgError {
  override readonly name = 'InputError';

  constructor(
    readonly at: SourceLocation,
    problem: string,
    remedy: string,
    options?: ErrorOptions,
  ) {
    super('KG_BAD_INPUT', `${at.file}${at.line === undefined ? '' : `:${at.line}`}: ${problem}`, remedy, options);
  }
}
