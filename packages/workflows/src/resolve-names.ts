import { foldLabel, InputError, KgError, notFound, type SourceLocation, type Vocabulary } from 'keplm/core';

const SHOWN_IDS = 5;

export interface Named {
  id: string;
  /** The id, where there is no name. */
  name: string;
}

export function namedAt({ ids, names }: Vocabulary, index: number): Named {
  return { id: ids.get(index), name: names.get(index) || ids.get(index) };
}

/**
 * Finds ids or names in a run's vocabulary, in one scan for all of `wanted`, and returns a look-up for them.
 * An id wins over a name, and an exact name over one that differs in case, accents or the spaces around it.
 */
export function resolver(
  vocabulary: Vocabulary,
  what: 'entity' | 'relation',
  wanted: Iterable<string>,
): (typed: string) => number {
  const { ids, names } = vocabulary;
  const same = (text: string): string => text;
  const loose = (text: string): string => foldLabel(text).trim();
  const matches = new Map<string, number[]>();
  let pending = [...new Set(wanted)];
  for (const [column, key] of [
    [ids, same],
    [names, same],
    [names, loose],
    [ids, loose],
  ] as const) {
    if (pending.length === 0) break;
    const found = new Map(pending.map((typed) => [key(typed), [] as number[]]));
    for (let index = 0; index < column.length; index++) found.get(key(column.get(index)))?.push(index);
    for (const typed of pending) matches.set(typed, key(typed) === '' ? [] : found.get(key(typed))!);
    pending = pending.filter((typed) => matches.get(typed)!.length === 0);
  }
  function* labels(): Generator<string> {
    yield* names;
    yield* ids;
  }
  return (typed) => {
    const indexes = matches.get(typed) ?? [];
    if (indexes.length === 1) return indexes[0];
    if (indexes.length === 0)
      throw notFound(what, typed, labels(), 'Give an id or a name from the graph that the run was trained on');
    const shown = indexes.slice(0, SHOWN_IDS).map((index) => ids.get(index));
    throw new KgError(
      'KG_BAD_INPUT',
      `The name "${typed}" fits ${indexes.length} ids`,
      `Give one of them: ${shown.join(', ')}${indexes.length > SHOWN_IDS ? ', ...' : ''}`,
    );
  };
}

/** Gives a look-up's failure the place in the file that caused it. */
export function located<Result>(at: SourceLocation | undefined, lookUp: () => Result): Result {
  try {
    return lookUp();
  } catch (cause) {
    throw at && cause instanceof KgError ? new InputError(at, cause.problem, cause.remedy, { cause }) : cause;
  }
}
