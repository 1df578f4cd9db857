import { foldLabel, longTailThreshold, notFound, suggest } from './index';

it('suggests near spellings before longer names, and nothing far off', () => {
  expect(suggest('Berln', ['Bern Airport', 'Berlner Dom', 'Paris', 'berlin', 'berlin'])).toEqual([
    'berlin',
    'Berlner Dom',
  ]);
  expect(suggest('北京大雪', ['南京', '北京大学'])).toEqual(['北京大学']);
  expect(suggest('x', ['y', ''])).toEqual([]);
});

it('falls back on the remedy where nothing comes close', () => {
  expect(notFound('entity', 'Pari', ['Paris'], 'Search').message).toBe('Unknown entity "Pari". Did you mean "Paris"?');
  expect(notFound('entity', 'Oslo', ['Paris'], 'Search').message).toBe('Unknown entity "Oslo". Search.');
});

it('folds case, accents, full-width forms and underscores', () => {
  expect(['Zürich', 'ＡＢ（京）', 'New_York', 'ΟΔΟΣ'].map(foldLabel)).toEqual(['zurich', 'ab(京)', 'new york', 'οδοσ']);
});

it('ends the long tail at the nearest rank, or at the tighter of two bounds', () => {
  const counts = Int32Array.of(9, 1, 4, 2, 2, 30, 7, 8, 6, 5);
  const cuts = [{}, { percentile: 10 }, { percentile: 31 }, { percentile: 90, maxNeighbors: 3 }, { maxNeighbors: 99 }];
  expect(cuts.map((cut) => longTailThreshold(counts, cut))).toEqual([2, 1, 4, 3, 99]);
});
