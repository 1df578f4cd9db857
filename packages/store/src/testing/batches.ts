import { packTriples } from 'keplm/core';

/** Each row is `head relation tail`, or an array of the three. */
export const triples = (rows, split = 'train', role = 'fact') =>
  packTriples(
    rows
      .map((row) => (Array.isArray(row) ? row : row.split(' ')))
      .map(([head, relation, tail]) => ({ head, relation, tail })),
    split,
    role,
  );

export const texts = (rows, of = 'entity') => ({ kind: 'text', of, texts: rows });

/** Yields the batches in turn; an Error among them is thrown. */
export async function* stream(...batches) {
  for (const batch of batches) {
    if (batch instanceof Error) throw batch;
    yield batch;
  }
}

export async function collect(pages) {
  const all = [];
  for await (const page of pages) all.push(...page);
  return all;
}
