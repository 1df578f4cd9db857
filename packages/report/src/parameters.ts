import { DIRECTIONS, foldLabel, KgError, suggest } from 'keplm/core';
import type { Endpoint, QueryOf } from './explorer-api';

const MAX_ROWS = 200;
const MAX_OFFSET = 100_000;
const MAX_CHARACTERS = 1000;

type Parser<Value> = (given: string | undefined, name: string) => Value;

function refuse(problem: string, remedy: string): never {
  throw new KgError('KG_USAGE', problem, remedy);
}

const optional: Parser<string | undefined> = (given) => given;

const required: Parser<string> = (given, name) => given ?? refuse(`${name} is missing`, `Add ${name}= to the address`);

const text: Parser<string> = (given, name) => {
  const value = required(given, name);
  if (value.length > MAX_CHARACTERS) refuse(`${name} is too long`, `Give up to ${MAX_CHARACTERS} characters`);
  return foldLabel(value).trim() === '' ? refuse(`${name} is empty`, 'Give some words') : value;
};

const whole =
  <Fallback>(least: number, most: number, fallback: Fallback): Parser<number | Fallback> =>
  (given, name) => {
    if (given === undefined) return fallback;
    if (/^\d+$/.test(given) && +given >= least && +given <= most) return +given;
    return refuse(`${name} cannot be "${given}"`, `Give a whole number from ${least} to ${most}`);
  };

/** The first is the default. */
const oneOf =
  <Value extends string>(values: readonly Value[]): Parser<Value> =>
  (given = values[0], name) =>
    values.find((value) => value === given) ?? refuse(`${name} cannot be "${given}"`, `Give ${values.join(' or ')}`);

const flag: Parser<boolean> = (given, name) => oneOf(['false', 'true'])(given, name) === 'true';

const paging = { limit: whole(1, MAX_ROWS, 50), offset: whole(0, MAX_OFFSET, 0) };

export const PARAMETERS: {
  [Name in Endpoint]: { [Key in keyof Required<QueryOf<Name>>]: Parser<QueryOf<Name>[Key]> };
} = {
  overview: {},
  search: { text, limit: whole(1, MAX_ROWS, 20) },
  entity: { entity: required },
  neighbors: { entity: required, direction: oneOf(DIRECTIONS), relation: optional, ...paging },
  'long-tail': { maxNeighbors: whole(0, 2 ** 31, undefined), type: optional, relation: optional, ...paging },
  predict: {
    run: optional,
    head: optional,
    relation: required,
    tail: optional,
    top: whole(1, MAX_ROWS, 10),
    includeKnown: flag,
  },
  sentence: { text, commonWords: flag },
};

/** A parameter that is empty counts as left out. */
export function parseQuery<Name extends Endpoint>(endpoint: Name, given: URLSearchParams): QueryOf<Name> {
  const parsers = PARAMETERS[endpoint] as Record<string, Parser<unknown>>;
  const names = Object.keys(parsers);
  for (const name of given.keys()) {
    if (given.getAll(name).length > 1) refuse(`${name} is given more than once`, 'Give it once');
    if (names.includes(name)) continue;
    const [near] = suggest(name, names);
    const remedy = near ? `Did you mean ${near}?` : `It takes ${names.join(', ') || 'none'}`;
    refuse(`/api/${endpoint} has no parameter "${name}"`, remedy);
  }
  return Object.fromEntries(names.map((name) => [name, parsers[name](given.get(name) || undefined, name)]));
}
