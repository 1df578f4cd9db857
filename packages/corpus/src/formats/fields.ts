// Checked access to the fields of a JSON record. `what` names the field in messages.
import { isObject } from 'keplm/core';
import { BadRow } from 'keplm/ingest';

export type Fields = Record<string, unknown>;

function wrong(value: unknown, what: string, expected: string): never {
  const problem = value === undefined ? `${what} is missing` : `${what} is ${JSON.stringify(value).slice(0, 40)}`;
  throw new BadRow(problem, `Make it ${expected}`);
}

export const asObject = (value: unknown, what: string): Fields =>
  isObject(value) ? value : wrong(value, what, 'an object');

export const asList = (value: unknown, what: string): unknown[] =>
  Array.isArray(value) ? value : wrong(value, what, 'a list');

export const asText = (value: unknown, what: string): string =>
  typeof value === 'string' || Number.isSafeInteger(value) ? String(value) : wrong(value, what, 'a string');

export const asTexts = (value: unknown, what: string): string[] =>
  asList(value, what).map((item) => asText(item, `an item of ${what}`));

export const asObjects = (value: unknown, what: string): Fields[] =>
  asList(value, what).map((item) => asObject(item, `an item of ${what}`));

/** Both limits are allowed. */
export const asInteger = (value: unknown, what: string, least: number, most: number): number =>
  typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most
    ? value
    : wrong(value, what, `a whole number from ${least} to ${most}`);

/** A stretch that is not empty, within `length` items. */
export function asSpan([from, to]: unknown[], what: string, length: number): { start: number; end: number } {
  const start = asInteger(from, `the start of ${what}`, 0, length - 1);
  return { start, end: asInteger(to, `the end of ${what}`, start + 1, length) };
}

/** Leaves the key out where the record has no such value. */
export const optional = <Key extends string, Value>(
  key: Key,
  value: unknown,
  read: (value: unknown, what: string) => Value,
): Partial<Record<Key, Value>> =>
  value === undefined || value === null ? {} : ({ [key]: read(value, `"${key}"`) } as Record<Key, Value>);
