import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { openDevice } from 'keplm/engine';
import { dataPath, describeWithData, scratchFolder } from 'keplm/testing';
import { Encoder, loadEncoder, saveEncoder, Tokenizer } from '.';
import {
  expectSameGradients,
  expectSameStates,
  fixture,
  partOfTiny,
  readReference,
  TINY_BERT,
  withBareVocabulary,
} from './testing/reference';
import { wordPieceDefinition } from './vocabulary';
import { readFloats } from './weights/stored-weight';

let device;
beforeAll(async () => (device = await openDevice({ threads: 1 })));
afterAll(() => device.dispose());

const weightsOf = ({ parameters }) => parameters.map(({ name, data }) => [name, data.join()]);

describe.each([
  ['tiny-roberta', 'byte-level BPE, in float16 shards', 'RobertaForMaskedLM'],
  ['tiny-xlm-roberta', 'Unigram, in bfloat16', 'XLMRobertaForMaskedLM'],
])('%s, with %s', (name, _, architecture) => {
  it("gives transformers' tokens, offsets, states and gradients", async () => {
    const [encoder, reference] = [
      await loadEncoder(fixture(name)),
      await readReference(fixture(name, 'reference.safetensors')),
    ];
    await expectSameStates(device, encoder, reference, 1e-5);
    await expectSameGradients(device, encoder, reference, 1e-4);
    expect(encoder.maxLength()).toBe(38);
  });

  it('is saved in float32, under its own architecture', async () => {
    const [encoder, folder] = [await loadEncoder(fixture(name)), scratchFolder()];
    await saveEncoder(encoder, folder);
    const again = await loadEncoder(folder);
    expect(weightsOf(again)).toEqual(weightsOf(encoder));
    expect(again.bert.config).toMatchObject({ architectures: [architecture], dtype: 'float32' });
  });
});

it('names a missing shard, and reads none from outside the folder', async () => {
  const folder = scratchFolder();
  cpSync(fixture('tiny-roberta'), folder, { recursive: true });
  const index = join(folder, 'model.safetensors.index.json');
  const [shard] = Object.values(JSON.parse(readFileSync(index, 'utf8')).weight_map);
  rmSync(join(folder, shard));
  await expect(loadEncoder(folder)).rejects.toThrow(`has no ${shard}`);
  writeFileSync(index, JSON.stringify({ weight_map: { weight: '../model.safetensors' } }));
  await expect(loadEncoder(folder)).rejects.toThrow('does not name files in its own folder');
});

it('widens the smallest, the largest and ordinary float16 numbers exactly', async () => {
  const values = new Float32Array(4);
  await readFloats({ dtype: 'F16', readInto: async (target) => target.set([1, 0x7bff, 0xc000, 0x3e00]) }, values);
  expect([...values]).toEqual([2 ** -24, 65504, -2, 1.5]);
});

describe('pytorch_model.bin', () => {
  const folder = partOfTiny('config.json', 'tokenizer.json');
  function load(bytes) {
    writeFileSync(join(folder, 'pytorch_model.bin'), bytes);
    return loadEncoder(folder);
  }

  describe.each(['zip.bin', 'legacy.bin'])('as %s', (form) => {
    const bytes = readFileSync(fixture('torch', form));

    it('holds the same weights as safetensors', async () =>
      expect(weightsOf(await load(bytes))).toEqual(weightsOf(await loadEncoder(TINY_BERT))));

    it('is named wherever it is cut off', () =>
      fc.assert(
        fc.asyncProperty(fc.nat(bytes.length - 1), (length) =>
          expect(load(bytes.subarray(0, length))).rejects.toThrow(/pytorch_model\.bin: .* cut off/),
        ),
        { seed: 1, numRuns: 15 },
      ));
  });

  it('is refused where it calls for anything but tensors', async () => {
    const made = join(folder, 'made');
    const call = [
      Buffer.from('\x80\x02cos\nmkdir\nU', 'latin1'),
      Buffer.of(made.length),
      Buffer.from(`${made}\x85R.`, 'latin1'),
    ];
    await expect(load(Buffer.concat(call))).rejects.toThrow('asks for the Python object os.mkdir');
    expect(existsSync(made)).toBe(false);
  });
});

describe('a bare vocab.txt', () => {
  it('tokenises as its tokenizer.json does', async () =>
    expectSameStates(device, await loadEncoder(withBareVocabulary()), await readReference(), 1e-5));

  it('keeps letter case where the config says so, and knows added tokens', async () => {
    const tokenizer = new Tokenizer({
      'tokenizer.json': wordPieceDefinition(
        ['[UNK]', '[CLS]', '[SEP]', 'a', 'A'],
        { do_lower_case: false },
        { '<e>': 5 },
      ),
    });
    expect(await tokenizer.encode(['a A<e>'], 8)).toEqual([{ ids: [1, 3, 4, 5, 2] }]);
  });

  it('has offsets that cut each token out of the text, in any plane', () => {
    const characters = ['你', '好', '𠮷', '🙂', 'a'];
    const tokenizer = new Tokenizer({
      'tokenizer.json': wordPieceDefinition(['[UNK]', '[CLS]', '[SEP]', ...characters]),
    });
    const property = fc.asyncProperty(fc.array(fc.constantFrom(...characters)), async (words) => {
      const text = words.join(' ');
      const [{ offsets }] = await tokenizer.align([text], 100);
      expect(offsets.map((span) => text.slice(...span))).toEqual(['', ...words, '']);
    });
    return fc.assert(property, { seed: 1, numRuns: 30 });
  });

  describeWithData('of bert-base-chinese', () => {
    it('keeps its ids past the tokens that are line separators', async () => {
      const folder = scratchFolder();
      const { tokenizer: tiny } = await loadEncoder(TINY_BERT);
      const sizes = {
        vocab_size: 21128,
        hidden_size: 2,
        num_attention_heads: 1,
        num_hidden_layers: 1,
        intermediate_size: 2,
      };
      await saveEncoder(Encoder.create(tiny, sizes, new Random(0)), folder);
      rmSync(join(folder, 'tokenizer.json'));
      const text = readFileSync(dataPath('bert-base-chinese', 'vocab.txt.gz'));
      writeFileSync(join(folder, 'vocab.txt'), gunzipSync(text));
      const { tokenizer } = await loadEncoder(folder);
      expect([tokenizer.size, tokenizer.maskId]).toEqual([21128, 103]);
      expect(await tokenizer.encode(['你好'], 8)).toEqual([{ ids: [101, 872, 1962, 102] }]);
    });
  });
});
