import * as tf from '@tensorflow/tfjs';
import { Random, range } from 'keplm/core';
import { hostTensor, openDevice, Parameter } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import { Embeddings, findModel, RANKING_LOSSES } from './index';
import { n3 } from './losses';

const DIM = 12;
let device;
beforeAll(async () => (device = await openDevice({ threads: 2 })));
afterAll(() => device.dispose());

const sum = (count, term) => Array.from({ length: count }, (_, i) => term(i)).reduce((a, b) => a + b);
const quaternion = (x, i) => [0, 1, 2, 3].map((part) => x[3 * part + i]);

/** The published formulas, number by number. */
const FORMULAS = {
  transe: (h, r, t) => -sum(12, (i) => Math.abs(h[i] + r[i] - t[i])),
  'transe-l2': (h, r, t) => -Math.sqrt(sum(12, (i) => (h[i] + r[i] - t[i]) ** 2)),
  distmult: (h, r, t) => sum(12, (i) => h[i] * r[i] * t[i]),
  complex: (h, r, t) =>
    sum(
      6,
      (i) => h[i] * r[i] * t[i] + h[i + 6] * r[i] * t[i + 6] + h[i] * r[i + 6] * t[i + 6] - h[i + 6] * r[i + 6] * t[i],
    ),
  simple: (h, r, t) => sum(6, (i) => h[i] * r[i] * t[i + 6] + t[i] * r[i + 6] * h[i + 6]) / 2,
  rotate: (h, r, t) =>
    -sum(6, (i) => {
      const [length, angle] = [Math.hypot(h[i], h[i + 6]), Math.atan2(h[i + 6], h[i]) + r[i]];
      return Math.hypot(length * Math.cos(angle) - t[i], length * Math.sin(angle) - t[i + 6]);
    }),
  quate: (h, r, t) =>
    sum(3, (i) => {
      const [[a, b, c, d], [p, q, u, v], tail] = [h, r, t].map((x) => quaternion(x, i));
      const product = [
        a * p - b * q - c * u - d * v,
        a * q + b * p + c * v - d * u,
        a * u - b * v + c * p + d * q,
        a * v + b * u - c * q + d * p,
      ];
      return sum(4, (part) => product[part] * tail[part]) / Math.hypot(p, q, u, v);
    }),
};

const row = ({ data, width }, index) => data.subarray(index * width, (index + 1) * width);
const ids = (...values) => tf.tensor1d(values, 'int32');

async function lossAndGradients(loss, parameters) {
  parameters.forEach(({ gradient }) => gradient.clear());
  const { value } = await device.compileTraining(() => ({ value: loss() })).run({}, new Random(0));
  return { value, gradients: parameters.map(({ gradient }) => gradient.toArray()) };
}

function slopes(data, valueOf) {
  return Array.from(data, (value, at) => {
    const ends = [value + 1e-4, value - 1e-4].map((moved) => [(data[at] = moved) && data[at], valueOf()]);
    data[at] = value;
    return (ends[0][1] - ends[1][1]) / (ends[0][0] - ends[1][0]);
  });
}

describe.each(Object.keys(FORMULAS))('%s', (name) => {
  const model = findModel(name);
  const embeddings = new Embeddings(model, { entities: 5, relations: 2, dim: DIM, reciprocal: false });
  embeddings.initialize({ seed: 1, initScale: 1 });
  const { entities, relations } = embeddings;
  const formula = (head, relation, tail) =>
    FORMULAS[name](row(entities, head), row(relations.parameter, relation), row(entities, tail));

  it('ranks tails and heads by its formula', async () => {
    const scores = await embeddings
      .scorer(device)
      .score({ anchors: Int32Array.of(3, 3), relations: Int32Array.of(1, 2 + 1) }, range(5));
    expectClose(scores, [
      ...[0, 1, 2, 3, 4].map((tail) => formula(3, 1, tail)),
      ...[0, 1, 2, 3, 4].map((head) => formula(head, 1, 3)),
    ]);
  });

  it.each(['paired', 'matrix'])('has the value and the gradient of its formula in its %s form', async (form) => {
    const score = () =>
      tf.sum(
        model.similarity[form](model.query(entities.rows(ids(0)), relations.lookUp(ids(1))), entities.rows(ids(2))),
      );
    const { value, gradients } = await lossAndGradients(score, embeddings.parameters);
    expectClose([value], [formula(0, 1, 2)]);
    embeddings.parameters.forEach(({ data }, at) =>
      expectClose(
        gradients[at],
        slopes(data, () => formula(0, 1, 2)),
        1e-4,
      ),
    );
  });

  if (model.relationQuery) {
    it('scores relations by the same formula', async () => {
      const program = device.compile(() => ({
        scores: model.similarity.matrix(
          model.relationQuery(entities.rows(ids(0)), entities.rows(ids(2))),
          relations.all(),
        ),
      }));
      expectClose((await program.run({})).scores, [
        formula(0, 0, 2),
        formula(0, 1, 2),
        formula(2, 0, 0),
        formula(2, 1, 0),
      ]);
    });
  }
});

describe('losses', () => {
  // Row 0 has the answers 1 and 3, row 1 the answer 0, and row 2 is spare.
  const EXAMPLES = [
    [0, 1],
    [0, 3],
    [1, 0],
  ];
  const targets = () => ({ rows: ids(0, 0, 1), cells: ids(1, 3, 4), counts: tf.tensor([2, 1, 0]) });
  const scores = new Parameter('scores', [3, 4]).fillNormal(new Random(2), 1.5);
  const start = Array.from(scores.data);
  const negativesOf = (query) =>
    [0, 1, 2, 3].filter((column) => !EXAMPLES.some(([r, c]) => r === query && c === column));
  const logSigmoid = (x) => -Math.log1p(Math.exp(-x));
  const ONE_EXAMPLE = {
    'cross-entropy': (s, answer) => Math.log(sum(4, (column) => Math.exp(s[column]))) - s[answer],
    margin: (s, answer, others) => sum(others.length, (i) => Math.max(0, 2 - s[answer] + s[others[i]])) / others.length,
    'self-adversarial': (s, answer, others, query) => {
      const weights = others.map((column) => Math.exp(0.5 * start[4 * query + column]));
      const negative =
        sum(others.length, (i) => weights[i] * logSigmoid(-2 - s[others[i]])) / sum(others.length, (i) => weights[i]);
      return -(logSigmoid(2 + s[answer]) + negative) / 2;
    },
  };

  it.each(Object.keys(RANKING_LOSSES))(
    '%s is the mean of its formula over the examples, in value and gradient',
    async (name) => {
      const expected = () =>
        sum(3, (at) =>
          ONE_EXAMPLE[name](
            row(scores, EXAMPLES[at][0]),
            EXAMPLES[at][1],
            negativesOf(EXAMPLES[at][0]),
            EXAMPLES[at][0],
          ),
        ) / 3;
      const { value, gradients } = await lossAndGradients(
        () => RANKING_LOSSES[name](scores.read(), targets(), { margin: 2, temperature: 0.5 }),
        [scores],
      );
      expectClose([value], [expected()]);
      expectClose(gradients[0], slopes(scores.data, expected), 1e-4);
    },
  );

  it('N3 cubes the modulus of a complex number, not its two parts', async () => {
    const vectors = hostTensor(Float32Array.of(3, -4), [1, 2]);
    const { real, complex } = await device
      .compile(({ vectors }) => ({ real: n3(vectors, 1), complex: n3(vectors, 2) }))
      .run({ vectors });
    expect([real[0], complex[0]]).toEqual([27 + 64, 125]);
  });

  it.each([1, 2, 4])('N3 over %d parts has the gradient that finite differences give', async (parts) => {
    const width = 4 / parts;
    const expected = () =>
      sum(3, (at) => sum(width, (i) => sum(parts, (part) => row(scores, at)[part * width + i] ** 2) ** 1.5));
    const { gradients } = await lossAndGradients(() => tf.sum(n3(scores.read(), parts)), [scores]);
    expectClose(gradients[0], slopes(scores.data, expected), 1e-4);
  });
});
