import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InferenceSession, Tensor } from 'onnxruntime-node';
import { kg, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { encoderToOnnx, loadEncoder } from '.';
import { fixture, largestGap, readReference, TINY_BERT } from './testing/reference';

const WIDTH = 12;

/** The states of the texts' own tokens, from one batch padded to `length`. */
async function statesOf(session, texts, length, padLeft = false) {
  const padded = (values) =>
    values.toSpliced(padLeft ? 0 : values.length, 0, ...new Array(length - values.length).fill(0));
  const rows = {
    input_ids: texts.flatMap(({ ids }) => padded(ids)),
    attention_mask: texts.flatMap(({ ids }) => padded(ids.map(() => 1))),
    token_type_ids: texts.flatMap(({ ids, segmentIds }) => padded(segmentIds ?? ids.map(() => 0))),
  };
  const feeds = session.inputNames.map((name) => [
    name,
    new Tensor('int64', BigInt64Array.from(rows[name], BigInt), [texts.length, length]),
  ]);
  const { dims, data } = (await session.run(Object.fromEntries(feeds))).last_hidden_state;
  expect([...dims]).toEqual([texts.length, length, WIDTH]);
  return [...data].filter((_, at) => rows.attention_mask[Math.floor(at / WIDTH)]);
}

it.each(['tiny-bert', 'tiny-roberta'])(
  "gives transformers' states for %s in ONNX Runtime, at any batch size and length",
  async (name) => {
    const [encoder, reference] = [
      await loadEncoder(fixture(name)),
      await readReference(fixture(name, 'reference.safetensors')),
    ];
    const { bytes } = encoderToOnnx(encoder.bert);
    expect(Buffer.from(bytes).includes('com.microsoft')).toBe(false);
    const session = await InferenceSession.create(bytes, { intraOpNumThreads: 1 });
    const texts = await encoder.tokenizer.encode(reference.texts, 32);
    const alone = [];
    for (const text of texts) alone.push(...(await statesOf(session, [text], text.ids.length)));
    for (const states of [
      alone,
      await statesOf(session, texts, encoder.maxLength()),
      await statesOf(session, texts, 33, true),
    ])
      expect(largestGap(states, reference.tensors.get('states'))).toBeLessThan(1e-5);
    await session.release();
  },
);

it('is written by the command, and over another file only when asked', async () => {
  const out = join(scratchFolder(), 'new', 'tiny.onnx');
  expect(kgJson(['export', 'onnx', '--encoder', TINY_BERT, '--out', out])).toMatchObject({ file: out, maxLength: 40 });
  expect(readFileSync(out).equals(encoderToOnnx((await loadEncoder(TINY_BERT)).bert).bytes)).toBe(true);
  const other = scratchFile('notes.txt', 'mine');
  expect(kg(['export', 'onnx', '--encoder', TINY_BERT, '--out', other]).stderr).toContain('--overwrite');
  expect(readFileSync(other, 'utf8')).toBe('mine');
});
