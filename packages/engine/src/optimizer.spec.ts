import fc from 'fast-check';
import { Random } from 'keplm/core';
import { expectClose } from 'keplm/testing';
import { Optimizer, Parameter } from './index';

const RATE = 0.1;

/** The textbook rules for one row, in float64. */
const RULES = {
  adagrad(row, gradient, { squares }) {
    gradient.forEach((g, at) => (row[at] -= (RATE * g) / Math.sqrt((squares[at] += g * g))));
  },
  'row-adagrad'(row, gradient, { squares }) {
    squares[0] += gradient.reduce((sum, g) => sum + g * g, 0) / row.length;
    gradient.forEach((g, at) => (row[at] -= (RATE * g) / Math.sqrt(squares[0])));
  },
  adam(row, gradient, { means, squares }, step) {
    gradient.forEach((g, at) => {
      means[at] = 0.9 * means[at] + 0.1 * g;
      squares[at] = 0.999 * squares[at] + 0.001 * g * g;
      const direction = means[at] / (1 - 0.9 ** step) / (Math.sqrt(squares[at] / (1 - 0.999 ** step)) + 1e-8);
      row[at] -= RATE * (direction + 0.01 * row[at]);
    });
  },
};

it.each(Object.keys(RULES))('%s follows its textbook rule, on just the rows that have a gradient', (kind) => {
  const steps = fc.array(fc.option(fc.array(fc.nat(4), { minLength: 1 })), { minLength: 1, maxLength: 5 });
  const property = fc.property(fc.integer({ min: 1, max: 11 }), steps, (width, idsByStep) => {
    const random = new Random(width);
    const table = new Parameter('table', [5, width]).fillNormal(random, 1);
    const optimizer = new Optimizer([table], { kind, weightDecay: 0.01 });
    const zeros = () => new Array(width).fill(0);
    const rows = [0, 1, 2, 3, 4].map((row) => [...table.data.subarray(row * width, (row + 1) * width)]);
    const states = rows.map(() => ({ means: zeros(), squares: zeros() }));
    idsByStep.forEach((someIds, step) => {
      const ids = someIds ?? [0, 1, 2, 3, 4];
      const values = Float32Array.from({ length: ids.length * width }, () => random.normal());
      if (someIds) {
        table.gradient.addRows(Int32Array.from(ids), values);
      } else {
        table.gradient.denseTarget().set(values);
        table.gradient.addDense();
      }
      optimizer.update(step + 1, RATE);
      for (const id of new Set(ids)) {
        const sum = zeros().map((_, at) =>
          ids.reduce((total, other, index) => total + (other === id ? values[index * width + at] : 0), 0),
        );
        RULES[kind](rows[id], sum, states[id], step + 1);
      }
    });
    expectClose(table.data, rows.flat(), 1e-4);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

it('clips the joint norm of all gradients', () => {
  const parameters = [new Parameter('a', [1, 1]), new Parameter('b', [1, 1])];
  const optimizer = new Optimizer(parameters, { kind: 'adagrad', clipNorm: 1 });
  parameters.forEach(({ gradient }, at) => gradient.addRows(Int32Array.of(0), Float32Array.of([3, 4][at])));
  optimizer.update(1, RATE);
  // The norm is 5, so the accumulators see 0.6 and 0.8.
  expectClose(
    [...optimizer.state.values()].map(([square]) => square),
    [0.36, 0.64],
  );
});

it('refuses a table past the size of one heap, with numbers', () => {
  expect(() => new Parameter('entities', [10_000_000, 128])).toThrow(/need 5.1 GB.*limited to 4.3 GB/);
});
