// Live comparisons with Python transformers. They need the hub, and run only where KG_PYTHON names a Python that has it.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Random, silentReporter } from 'keplm/core';
import { openDevice } from 'keplm/engine';
import { scratchFolder } from 'keplm/testing';
import { Encoder, loadEncoder, saveEncoder, trainTokenizer } from '.';
import { expectSameGradients, expectSameStates, readReference } from './testing/reference';

const MINI_LM = 'sentence-transformers/all-MiniLM-L6-v2';

// The first test may have to download the model.
jest.setTimeout(600_000);

function referenceOf(model) {
  const out = join(scratchFolder(), 'reference.safetensors');
  execFileSync(process.env.KG_PYTHON, [join(__dirname, '../../../tools/reference/bert.py'), 'reference', model, out], {
    stdio: 'pipe',
  });
  return readReference(out);
}

async function savedReferenceOf(encoder) {
  const folder = scratchFolder();
  await saveEncoder(encoder, folder);
  return referenceOf(folder);
}

(process.env.KG_PYTHON ? describe : describe.skip)('beside Python transformers', () => {
  let device;
  beforeAll(async () => (device = await openDevice()));
  afterAll(() => device.dispose());

  it("gives MiniLM's hidden states within 1e-4, packed or not", async () => {
    const encoder = await loadEncoder(MINI_LM);
    await expectSameStates(device, encoder, await referenceOf(MINI_LM), 1e-4);
  });

  it('saves MiniLM with a new head so that it opens there, with the same outputs and gradients', async () => {
    const encoder = await loadEncoder(MINI_LM);
    encoder.ensureMaskedLmHead(new Random(0), silentReporter);
    const reference = await savedReferenceOf(encoder);
    expect(reference.missing).toEqual([]);
    await expectSameStates(device, encoder, reference, 1e-4);
    await expectSameGradients(device, encoder, reference, 1e-3);
  });

  it('saves a new encoder whose tokenizer and weights open there', async () => {
    const tokenizer = await trainTokenizer(['the small dog is an animal', 'cats sell coffee, 你好.'], 100);
    const sizes = { hidden_size: 16, num_attention_heads: 2, num_hidden_layers: 1, intermediate_size: 32 };
    const encoder = Encoder.create(tokenizer, sizes, new Random(0));
    await expectSameStates(device, encoder, await savedReferenceOf(encoder), 1e-4);
  });
});
