import fc from 'fast-check';
import { packTriples, unpackTriples } from './batch';

it('unpacks the triples that it packed, in any script', () => {
  const name = fc.oneof(fc.string(), fc.string({ unit: 'binary' }));
  const triples = fc.array(fc.record({ head: name, relation: name, tail: name }));
  fc.assert(
    fc.property(triples, (given) => expect(unpackTriples(packTriples(given))).toEqual(given)),
    { seed: 1 },
  );
});
