import type { ScoringModel } from '../scoring-model';
import { dot } from '../similarity';
import { COMPLEX, conjugate, multiply } from './algebra';

/** ComplEx (Trouillon et al., 2016): Re⟨h, r, conj t⟩. */
export const complEx: ScoringModel = {
  name: 'complex',
  similarity: dot,
  parts: 2,
  hypercomplex: true,
  query: (anchor, relation) => multiply(COMPLEX, anchor, relation),
  inverse: (relation) => conjugate(COMPLEX, relation),
  relationQuery: (anchor, answer) => multiply(COMPLEX, conjugate(COMPLEX, anchor), answer),
};
