// Live comparisons with Python transformers. They need the hub, and run only where KG_PYTHON names a Python that has it.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Random, silentReporter } from 'keplm/core';
import { openDevice } from 'keplm/engine';
import { scratchFolder } from 'keplm/testing';
import { Encoder, loadEncoder, saveEncoder, trainTokenizer } from '.';
import { expectSameGradients, expectSameStates, fixture, readReference, withBareVocabulary } from './testing/reference';

const MINI_LM = 'sentence-transformers/all-MiniLM-L6-v2';

// The first test may have to download the model.
jest.setTimeout(600_000);

/** One start of Python serves all the models. */
function referencesOf(job, models) {
  const outs = models.map(() => join(scratchFolder(), 'reference.safetensors'));
  const script = join(__dirname, '../../../tools/reference/bert.py');
  execFileSync(process.env.KG_PYTHON, [script, job, ...models.flatMap((model, at) => [model, outs[at]])], {
    stdio: 'pipe',
  });
  return Promise.all(outs.map((out) => readReference(out)));
}

async function saved(encoder) {
  const folder = scratchFolder();
  await saveEncoder(encoder, folder);
  return folder;
}

(process.env.KG_PYTHON ? describe : describe.skip)('beside Python transformers', () => {
  let device;
  beforeAll(async () => (device = await openDevice()));
  afterAll(() => device.dispose());

  describe('on the hub', () => {
    const models = [MINI_LM, 'bert-base-uncased', 'FacebookAI/roberta-base', 'FacebookAI/xlm-roberta-base'];
    let references;
    beforeAll(async () => (references = await referencesOf('states', models)));

    it.each(models)('gives the tokens, offsets and hidden states of %s within 1e-4, packed or not', async (model) =>
      expectSameStates(device, await loadEncoder(model), references[models.indexOf(model)], 1e-4),
    );
  });

  it('saves MiniLM with a new head so that it opens there, with the same outputs and gradients', async () => {
    const encoder = await loadEncoder(MINI_LM);
    encoder.ensureMaskedLmHead(new Random(0), silentReporter);
    const [reference] = await referencesOf('reference', [await saved(encoder)]);
    expect(reference.missing).toEqual([]);
    await expectSameStates(device, encoder, reference, 1e-4);
    await expectSameGradients(device, encoder, reference, 1e-3);
  });

  it('saves new encoders, RoBERTa, XLM-RoBERTa and a bare vocabulary so that they open there', async () => {
    const tokenizer = await trainTokenizer(['the small dog is an animal', 'cats sell coffee, 你好.'], 100);
    const sizes = { hidden_size: 16, num_attention_heads: 2, num_hidden_layers: 1, intermediate_size: 32 };
    const folders = [
      fixture('tiny-roberta'),
      fixture('tiny-xlm-roberta'),
      fixture('tiny-roberta'),
      withBareVocabulary(),
    ];
    const encoders = await Promise.all(folders.map((folder) => loadEncoder(folder)));
    encoders[0].maskedLmHead = undefined;
    encoders.push(Encoder.create(tokenizer, sizes, new Random(0)));
    const references = await referencesOf('states', await Promise.all(encoders.map(saved)));
    for (const [at, encoder] of encoders.entries()) {
      expect(references[at].missing.filter((name) => !name.startsWith('pooler.'))).toEqual([]);
      await expectSameStates(device, encoder, references[at], 1e-4);
    }
  });
});
