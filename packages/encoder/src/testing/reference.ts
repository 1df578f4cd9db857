// Compares an encoder with the values that tools/reference/bert.py got from Python transformers.
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { hostTensor, SafetensorsFile } from 'keplm/engine';
import { expectClose } from 'keplm/testing';
import { Packer } from '../packing';

// Under Jest each use of a global is slow, and MiniLM has 22 million gradients to compare.
const { abs, max } = Math;

export const TINY_BERT = join(__dirname, '../fixtures/tiny-bert');

export function readReference(path = join(TINY_BERT, 'reference.safetensors')) {
  return SafetensorsFile.use(path, async (file) => {
    const tensors = new Map();
    for (const name of file.entries.keys()) tensors.set(name, await file.read(name, Float32Array));
    return { ...JSON.parse(file.metadata.facts), tensors };
  });
}

export function pack(texts, rows, length) {
  const packer = new Packer({ rows, length });
  for (const text of texts) expect(packer.add(text)).toBe(true);
  return packer;
}

export const positionsOf = (spans) =>
  spans.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at));

/** The states of every text's tokens, one text after another. */
export async function statesOf(device, bert, packer) {
  const program = device.compile((inputs) => ({ states: bert.encode(inputs) }));
  const { states } = await program.run(packer.inputs());
  const width = bert.config.hidden_size;
  return positionsOf(packer.spans).flatMap((position) => [
    ...states.subarray(position * width, (position + 1) * width),
  ]);
}

export const largestGap = (actual, expected) =>
  actual.length === expected.length
    ? expected.reduce((most, value, at) => max(most, abs(value - actual[at])), 0)
    : Infinity;

export async function expectSameStates(device, { bert, tokenizer }, reference, tolerance) {
  const texts = await tokenizer.encode(reference.texts, 32);
  expect(texts.map(({ ids }) => ids)).toEqual(reference.ids);
  const alone = [];
  for (const text of texts) alone.push(...(await statesOf(device, bert, pack([text], 1, text.ids.length))));
  expect(largestGap(alone, reference.tensors.get('states'))).toBeLessThan(tolerance);
  expect(largestGap(await statesOf(device, bert, pack(texts, 3, 24)), reference.tensors.get('states'))).toBeLessThan(
    tolerance,
  );
}

export async function maskedBatchOf(tokenizer, { texts, picks }) {
  const packer = pack(await tokenizer.encode(texts, 32), 3, 24);
  const inputs = packer.inputs();
  const positions = Int32Array.from(picks, ([text, position]) => packer.spans[text].start + position);
  const labels = positions.map((position) => inputs.tokenIds.data[position]);
  for (const position of positions) inputs.tokenIds.data[position] = tokenizer.maskId;
  const weights = new Float32Array(picks.length).fill(1 / picks.length);
  return { inputs, positions: hostTensor(positions), labels: hostTensor(labels), weights: hostTensor(weights) };
}

export async function expectSameGradients(device, { bert, maskedLmHead, tokenizer }, reference, tolerance) {
  bert.dropout = { hidden: 0, attention: 0 };
  const program = device.compileTraining((batch) => ({ mlm: maskedLmHead.loss(batch) }));
  const { mlm } = await program.run(await maskedBatchOf(tokenizer, reference), new Random(0));
  expectClose([mlm], [reference.loss], tolerance);
  const parameters = [...bert.parameters, ...maskedLmHead.parameters];
  const expectedNames = [...reference.tensors.keys()].filter((name) => name.startsWith('gradient/'));
  expect(parameters.map(({ name }) => `gradient/${name}`).sort()).toEqual(expectedNames.sort());
  for (const { name, gradient } of parameters) {
    const expected = reference.tensors.get(`gradient/${name}`);
    const largest = expected.reduce((most, value) => max(most, abs(value)), 0);
    // A key's bias moves all of a row's logits alike, so its gradient is only rounding.
    expect(largestGap(gradient.toArray(), expected)).toBeLessThan(tolerance * largest + 1e-6);
  }
}
