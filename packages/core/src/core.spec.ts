import fc from 'fast-check';
import {
  countNeighbors,
  fingerprintGraph,
  indexGraph,
  neighborBand,
  neighborBandLabel,
  packTriples,
  Random,
  StringColumn,
  unpackTriples,
} from './index';

const text = fc.string({ unit: 'binary' });
const seeded = { seed: 1 };

it('unpacks the triples it packed, whatever their characters', () => {
  const triples = fc.array(fc.record({ head: text, relation: text, tail: text }));
  fc.assert(
    fc.property(triples, (rows) => void expect(unpackTriples(packTriples(rows))).toEqual(rows)),
    seeded,
  );
});

it('gives back the strings of a column', () => {
  fc.assert(
    fc.property(fc.array(text), (strings) => void expect([...StringColumn.from(strings)]).toEqual(strings)),
    seeded,
  );
});

it('counts the neighbours that a set per entity holds', () => {
  const entity = fc.nat(7);
  const property = fc.property(fc.array(fc.tuple(entity, fc.nat(2), entity), { maxLength: 40 }), (triples) => {
    const sets = Array.from({ length: 8 }, () => new Set());
    for (const [head, , tail] of triples.filter(([head, , tail]) => head !== tail)) {
      sets[head].add(tail);
      sets[tail].add(head);
    }
    expect([...countNeighbors(Int32Array.from(triples.flat()), 8)]).toEqual(sets.map(({ size }) => size));
  });
  fc.assert(property, seeded);
});

it('labels neighbour bands by their bounds', () => {
  expect([0, 2, 3, 5, 6, 5000].map((count) => neighborBandLabel(neighborBand(count)))).toEqual([
    '0',
    '2',
    '3-5',
    '3-5',
    '6-10',
    '1001+',
  ]);
});

it('changes the fingerprint when a triple moves to another split', () => {
  const [a, b] = [
    { head: 'a', relation: 'r', tail: 'b' },
    { head: 'b', relation: 'r', tail: 'a' },
  ];
  expect(fingerprintGraph(indexGraph({ train: [a], valid: [b] }))).not.toBe(
    fingerprintGraph(indexGraph({ train: [a], test: [b] })),
  );
});

describe('Random', () => {
  it('continues from a saved state', () => {
    const [first, second] = [new Random(1), new Random(2)];
    first.permutation(10);
    second.state = JSON.parse(JSON.stringify(first.state));
    expect(second.permutation(50)).toEqual(first.permutation(50));
  });

  it('draws normal values with mean 0 and variance 1', () => {
    const random = new Random(3);
    const values = Array.from({ length: 40_000 }, () => random.normal());
    expect(Math.abs(values.reduce((sum, x) => sum + x) / values.length)).toBeLessThan(0.02);
    expect(values.reduce((sum, x) => sum + x * x, 0) / values.length).toBeCloseTo(1, 1);
  });
});
