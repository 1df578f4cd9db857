import { Random } from 'keplm/core';

const NOISES = 'barks mews hoots roars hisses quacks bleats grunts'.split(' ');
const PLACES = 'kennel basket barn savanna desert pond meadow sty'.split(' ');
const TRAITS = 'small large young old quick slow tame wild'.split(' ');

export const ZOO_WORDS = [...NOISES, ...PLACES, ...TRAITS, 'a', 'that'];

/**
 * An animal's noise decides where it lives, and only its description says which noise it makes. The ids say nothing,
 * no animal shares a word with its place, and held-out animals are in no training triple.
 */
export function zooGraph() {
  const random = new Random(1);
  const trait = () => TRAITS[random.below(TRAITS.length)];
  const animals = Array.from(random.permutation(160), (number, at) => ({
    id: `e${number}`,
    description: `a ${trait()} ${trait()} that ${NOISES[at % 8]}`,
  }));
  const places = PLACES.map((description, at) => ({ id: `p${at}`, description }));
  const triples = animals.map(({ id }, at) => ({ head: id, relation: 'lives in', tail: places[at % 8].id }));
  return {
    train: triples.slice(0, 96),
    valid: triples.slice(96, 112),
    test: triples.slice(112),
    entities: [...animals, ...places],
  };
}
