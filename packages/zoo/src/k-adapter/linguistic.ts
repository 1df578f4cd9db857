import { sentencesOf } from 'keplm/corpus';
import type { Knowledge } from './knowledge';

/**
 * The word that each word depends on, as the number of words from it to that, and 0 for a root. The paper's classes
 * are absolute positions, which must each be learnt apart.
 */
export const linguisticKnowledge: Knowledge = {
  name: 'linguistic',
  examples: (document) =>
    (document.words ? sentencesOf(document) : []).map(({ text, words = [] }) => ({
      words: words.map(({ start, end }) => text.slice(start, end)),
      labels: words.map(({ head }, at) => (head === undefined ? null : String(head < 0 ? 0 : head - at))),
    })),
  allows: (label, word, length) => word + Number(label) >= 0 && word + Number(label) < length,
};
