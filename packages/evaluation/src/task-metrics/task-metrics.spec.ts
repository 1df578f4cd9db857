import * as metrics from '.';
// Written by tools/reference/task_metrics.py.
import reference from './fixtures/reference.json';

const near = (scores) =>
  Object.fromEntries(Object.entries(scores).map(([name, value]) => [name, expect.closeTo(value, 12)]));

it.each(reference.tags)(
  'scores spans as seqeval does, in ill-formed BIO and BIOES too',
  ({ gold, predicted, scores }) => {
    const spans = (sentences) => sentences.map((tags) => metrics.taggedSpans(tags.split(' ')));
    expect(metrics.spanMetrics(spans(gold), spans(predicted))).toEqual(near(scores));
  },
);

it.each(reference.classes)('scores classes as scikit-learn does', ({ gold, predicted, scores }) => {
  expect(metrics.classMetrics([...gold], [...predicted], gold.includes('c') ? undefined : 'b')).toEqual(near(scores));
});

it('correlates as SciPy does, with ties', () => {
  const { gold, predicted, scores } = reference.graded;
  expect(metrics.correlations(gold, predicted)).toEqual(near(scores));
});

it("takes SemEval's mean over relations, with a wrong direction as a miss and without Other", () => {
  const gold = ['A(e1,e2)', 'A(e2,e1)', 'B(e1,e2)', 'Other', 'Other'];
  const predicted = ['A(e1,e2)', 'A(e1,e2)', 'B(e1,e2)', 'B(e2,e1)', 'Other'];
  // A: 1 right of 2 predicted and 2 gold. B: 1 of 2 and 1.
  expect(metrics.relationMetrics(gold, predicted)).toMatchObject(near({ f1: (1 / 2 + 2 / 3) / 2, accuracy: 3 / 5 }));
});

it("leaves no_relation out of TACRED's three counts", () => {
  const scores = metrics.relationMetrics(['a', 'b', 'b', 'no_relation'], ['a', 'no_relation', 'a', 'no_relation']);
  expect(scores).toMatchObject(near({ precision: 1 / 2, recall: 1 / 3, f1: 2 / 5 }));
});

it('scores sets of types by micro F1, loose macro F1 and strict accuracy', () => {
  const scores = metrics.labelSetMetrics([['a', 'b'], ['a'], []], [['a'], ['a'], []]);
  // The examples' precisions are 1, 1 and 0, and their recalls 1/2, 1 and 0.
  expect(scores).toEqual(near({ precision: 1, recall: 2 / 3, f1: 4 / 5, macroF1: 4 / 7, accuracy: 2 / 3 }));
});

it('ranks the best correct answer midway among its ties, and skips a question that has none', () => {
  const answers = (scores, right) => scores.map((score, at) => ({ score, correct: right.includes(at) }));
  const questions = [answers([3, 2, 1], [1, 2]), answers([1, 1], [0]), answers([5], [])];
  expect(metrics.meanReciprocalRank(questions)).toEqual(near({ mrr: (1 / 2 + 1 / 1.5) / 2, hits1: 0, questions: 2 }));
});

it.each([
  ['The Broncos!', ['Denver Broncos', 'broncos'], 'en', 1, 1],
  ['red red wine', ['a red car'], 'en', 0, 2 / 5],
  ['“308分”。', ['308 分'], 'zh', 1, 1],
  ['北京大学', ['北京'], 'zh', 0, 2 / 3],
  ['', [], 'en', 1, 1],
])('scores the answer %j', (predicted, gold, language, exactMatch, f1) => {
  expect(metrics.answerScores(predicted, gold, language)).toEqual(near({ exactMatch, f1 }));
});
