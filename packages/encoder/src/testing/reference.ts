// Compares an encoder with the values that tools/reference/bert.py got from Python transformers.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { hostTensor, SafetensorsFile } from 'keplm/engine';
import { expectClose, scratchFolder } from 'keplm/testing';
import { Packer } from '../packing';
import { plainName } from '../weights/names';

// Under Jest each use of a global is slow, and MiniLM has 22 million gradients to compare.
const { abs, max } = Math;

export const fixture = (...path) => join(__dirname, '../fixtures', ...path);
export const TINY_BERT = fixture('tiny-bert');

/** A folder with these of the tiny BERT's files. */
export function partOfTiny(...files) {
  const folder = scratchFolder();
  for (const file of files) cpSync(join(TINY_BERT, file), join(folder, file));
  return folder;
}

/** The tiny BERT with only a vocab.txt, saved as on Windows. */
export function withBareVocabulary() {
  const folder = partOfTiny('config.json', 'model.safetensors');
  const { vocab } = JSON.parse(readFileSync(join(TINY_BERT, 'tokenizer.json'), 'utf8')).model;
  writeFileSync(join(folder, 'vocab.txt'), `\ufeff${Object.keys(vocab).join('\r\n')}\r\n`);
  return folder;
}

export function readReference(path = join(TINY_BERT, 'reference.safetensors')) {
  return SafetensorsFile.use(path, async (file) => {
    const tensors = new Map();
    for (const name of file.entries.keys()) tensors.set(plainName(name), await file.read(name, Float32Array));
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

export function largestGap(actual, expected) {
  if (actual.length !== expected.length) return Infinity;
  let most = 0;
  for (let at = 0; at < expected.length; at++) most = max(most, abs(expected[at] - actual[at]));
  return most;
}

export async function expectSameStates(device, { bert, tokenizer }, reference, tolerance) {
  const texts = await tokenizer.encode(reference.texts, 32);
  expect(texts.map(({ ids }) => ids)).toEqual(reference.ids);
  (await tokenizer.align(reference.texts.slice(0, -1), 32)).forEach(({ offsets }, at) => {
    const text = reference.texts[at];
    // Python counts code points.
    const index = (points) => [...text].slice(0, points).join('').length;
    expect(offsets).toEqual(reference.offsets[at].map((span) => span.map(index)));
  });
  const alone = [];
  for (const text of texts) alone.push(...(await statesOf(device, bert, pack([text], 1, text.ids.length))));
  expect(largestGap(alone, reference.tensors.get('states'))).toBeLessThan(tolerance);
  expect(largestGap(await statesOf(device, bert, pack(texts, 3, 32)), reference.tensors.get('states'))).toBeLessThan(
    tolerance,
  );
}

export async function maskedBatchOf(tokenizer, { texts, picks }) {
  const packer = pack(await tokenizer.encode(texts, 32), 3, 32);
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
    const largest = largestGap(new Float32Array(expected.length), expected);
    // A key's bias moves all of a row's logits alike, so its gradient is only rounding.
    expect(largestGap(gradient.toArray(), expected)).toBeLessThan(tolerance * largest + 1e-6);
  }
}
