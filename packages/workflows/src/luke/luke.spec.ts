import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { SafetensorsFile } from 'keplm/engine';
import { expectClose, scratchFile, scratchFolder } from 'keplm/testing';
import { embedTexts, evaluateTask, finetune, predictTask, pretrain } from '..';

const numbers = (length) => Array.from({ length }, (_, at) => at);
const newPath = () => join(scratchFolder(), 'new');
const NAMES = ['ann', 'bob', 'cyd', 'dan', 'eve', 'fay'];
const FILLERS = ['the', 'old', 'new', 'sea', 'saw', 'met'];
const encoder = newPath();
const small = { encoder, maxLength: 16, threads: 1, dropout: 0, validateEvery: 99 };
const jsonIn = (folder, name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
const tensorsOf = (folder) =>
  SafetensorsFile.use(join(folder, 'model.safetensors'), async (file) => {
    const tensors = {};
    for (const name of file.entries.keys())
      tensors[name.replace(/^(luke|bert)\./, '')] = Array.from(await file.read(name, Float32Array));
    return tensors;
  });
const TABLE = 'entity_embeddings.entity_embeddings.weight';
const rowOf = (table, row) => table.slice(32 * row, 32 * (row + 1));

/** Sentences that each mention one of the names, and link it to the entity that `linkOf` gives. */
function corpusOf(count, seed, linkOf = (name) => `Q${name}`) {
  const random = new Random(seed);
  const documents = numbers(count).map((at) => {
    const [before, after] = [0, 1].map(() => FILLERS[random.below(6)]);
    const entities = [{ id: linkOf(at % 6, random), name: NAMES[at % 6] }];
    const mentions = [{ start: 4, end: 7, entity: 0 }];
    return JSON.stringify({ text: `${before} ${NAMES[at % 6]} ${after}`, entities, mentions, relations: [] });
  });
  return scratchFile('corpus.jsonl', documents.join('\n'));
}

const [corpus, valid] = [corpusOf(96, 1), corpusOf(60, 2)];
const pretraining = { ...small, method: 'luke', corpus, valid, batchSize: 12, steps: 50, lr: 3e-3 };
let pretrained;

beforeAll(async () => {
  const tokenizer = wordPieceTokenizer([...NAMES, ...FILLERS, '@', '#', '##s']);
  const sizes = { hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1, num_attention_heads: 2 };
  const random = new Random(1);
  const made = Encoder.create(tokenizer, { ...sizes, max_position_embeddings: 16 }, random);
  // With BERT's small first values, it takes hundreds of steps for one token to learn anything from another.
  for (const parameter of made.parameters) if (parameter.shape.length > 1) parameter.fillNormal(random, 0.2);
  await saveEncoder(made, encoder);
  pretrained = await pretrain({ ...pretraining, out: newPath() });
});

describe('LUKE pretraining', () => {
  it('names the hidden entities of held-out text, which random links do not teach', async () => {
    expect(pretrained.validation).toMatchObject({
      hiddenEntities: 60,
      chanceAccuracy: 1 / 6,
      commonestAccuracy: 1 / 6,
    });
    expect(pretrained.validation.entityAccuracy).toBeGreaterThan(0.65);
    expect(pretrained.encodedTokens).toEqual({ text: 50 * 12 * 5, entities: 50 * 12 });
    const unlinked = corpusOf(480, 1, (_, random) => `Q${random.below(6)}`);
    const control = await pretrain({ ...pretraining, corpus: unlinked, out: newPath() });
    expect(control.validation.entityAccuracy).toBeLessThan(0.4);
  });

  it('resumes to the same bits', async () => {
    const options = { ...pretraining, steps: 3, dropout: 0.1, negatives: 4, out: newPath() };
    const whole = await pretrain({ ...options, out: newPath() });
    const stop = new AbortController();
    const task = (label) => ({ update: () => label === 'Training' && stop.abort(), finish() {} });
    const stopped = pretrain({ ...options, signal: stop.signal, reporter: { message() {}, task } });
    await expect(stopped).rejects.toThrow(/step 1 /);
    const { method, out } = options;
    const resumed = await pretrain({ method, encoder, corpus, valid, out, threads: 1, resume: true });
    expect(resumed.resumedFromStep).toBe(1);
    expect(await tensorsOf(resumed.encoder)).toEqual(await tensorsOf(whole.encoder));
  });

  it('leaves a frozen encoder as it was, and reaches rows that are in no input', async () => {
    const options = { ...pretraining, encoder: pretrained.run, corpus: corpusOf(1, 1), steps: 1, weightDecay: 0 };
    const { encoder: folder } = await pretrain({ ...options, freezeEncoder: true, out: newPath() });
    const [before, after] = [await tensorsOf(pretrained.encoder), await tensorsOf(folder)];
    const changed = Object.keys(before).filter((name) => String(before[name]) !== String(after[name]));
    expect(changed).toEqual(Object.keys(before).filter((name) => name.startsWith('entity_')));
    const { Q5: absent } = jsonIn(folder, 'entity_vocab.json');
    expect(rowOf(after[TABLE], absent)).not.toEqual(rowOf(before[TABLE], absent));
  });

  it("keeps a LUKE model's entities, adds the most mentioned new ones, and updates only the rows in use", async () => {
    const others = corpusOf(12, 1, (name) => (name === 0 ? 'Rare' : 'Common'));
    const options = { ...pretraining, encoder: pretrained.run, corpus: others, steps: 1, maxEntities: 1, negatives: 1 };
    const { encoder: folder } = await pretrain({ ...options, out: newPath() });
    const old = jsonIn(pretrained.encoder, 'entity_vocab.json');
    expect(jsonIn(folder, 'entity_vocab.json')).toEqual({ ...old, Common: 10 });
    const [before, after] = [(await tensorsOf(pretrained.encoder))[TABLE], (await tensorsOf(folder))[TABLE]];
    const kept = numbers(6).filter(
      (at) => String(rowOf(before, old[`Q${at}`])) === String(rowOf(after, old[`Q${at}`])),
    );
    // The one negative may have been any of them.
    expect(kept.length).toBeGreaterThanOrEqual(5);
  });

  it('refuses text with no mention', () =>
    expect(
      pretrain({ ...pretraining, corpus: scratchFile('a.txt', 'the sea\nold ann'), out: newPath() }),
    ).rejects.toThrow('no document holds what this method learns from'));
});

describe('fine-tuning a LUKE run', () => {
  const tuning = () => ({ ...small, encoder: pretrained.run, lr: 3e-3, batchSize: 12, out: newPath() });
  const table = (rows) => scratchFile('rows.tsv', ['text\tlabel', ...rows].join('\n'));

  it.each([
    ['type', (at) => `the <e1>${NAMES[at]}</e1> sea\t${'ab'[at % 2]}`],
    ['relation', (at) => `<e1>${NAMES[at]}</e1> met <e2>sea</e2>\t${'ab'[at % 2]}`],
  ])('learns %s through the four queries, and scores as it validated', async (task, row) => {
    const data = table(numbers(6).map(row));
    const result = await finetune({ ...tuning(), task, train: data, valid: data, steps: 25 });
    expect(result.settings.backbone).toEqual({ kind: 'luke' });
    expect(result.validation.f1).toBe(1);
    expect((await evaluateTask({ run: result.run, data, threads: 1 })).metrics).toEqual(result.validation);
    const [before, after] = [await tensorsOf(pretrained.encoder), await tensorsOf(result.encoder)];
    const query = 'encoder.layer.0.attention.self.e2w_query.weight';
    expect(after[query]).not.toEqual(before[query]);
    expect(after[query]).not.toEqual(after[query.replace('e2w_', '')]);
    expect(after[TABLE]).toHaveLength(4 * 32);
  });

  it('reads a text with no span as the plain encoder does, which is saved as a RoBERTa', async () => {
    const data = table(numbers(6).map((at) => `the ${NAMES[at]}\t${at % 2}`));
    const options = { task: 'classify', train: data, valid: data, steps: 2 };
    const luke = await finetune({ ...tuning(), ...options });
    const plain = await finetune({ ...tuning(), ...options, backbone: { kind: 'plain' } });
    expect(luke.validation).toEqual(plain.validation);
    expect([luke, plain].map((run) => jsonIn(run.encoder, 'config.json').model_type)).toEqual(['luke', 'roberta']);
    const [[one], [other]] = await Promise.all(
      [luke, plain].map(({ run }) => embedTexts({ encoder: run, texts: ['old ann'], threads: 1 })),
    );
    expectClose(one, other);
  });
});

describe('the span head', () => {
  // Two names in a row are two entities, and "new sea" is one. "bobs" has two pieces, and the zero-width space none.
  const PARTS = ['ann\tB-per', 'bobs\tB-per', 'new\tB-loc\nsea\tI-loc', 'the\tO', 'old\tO', '\u200b\tO'];
  const random = new Random(3);
  const sentences = numbers(48).map(() =>
    numbers(4)
      .map(() => PARTS[random.below(6)])
      .join('\n'),
  );
  const train = scratchFile('train.conll', sentences.join('\n\n'));
  const options = {
    ...small,
    task: 'tag',
    head: 'span',
    train,
    valid: train,
    lr: 1e-2,
    batchSize: 12,
    steps: 40,
    maxLength: 8,
  };

  it.each(['plain', 'luke'])('finds adjacent and longer entities on a %s backbone, in any window', async (kind) => {
    const start = kind === 'luke' ? pretrained.run : encoder;
    const { run, validation, settings } = await finetune({ ...options, encoder: start, out: newPath() });
    expect(settings).toMatchObject({ labels: ['loc', 'per'], maxSpan: 2, backbone: { kind } });
    expect(validation.f1).toBe(1);
    const data = scratchFile(
      'new.txt',
      ['ann bobs the new sea', 'old ann the '.repeat(30), '\u200b \u200b'].join('\n'),
    );
    const { predictions } = await predictTask({ run, data, threads: 1 });
    expect(predictions[0].prediction).toEqual(['B-per', 'B-per', 'O', 'B-loc', 'I-loc']);
    expect(predictions[1].entities.map(({ start }) => start)).toEqual(numbers(30).map((at) => 3 * at + 1));
    expect(predictions[2].entities).toEqual([]);
  });

  it('counts an entity that is longer than --max-span as missed', async () => {
    const { validation } = await finetune({ ...options, maxSpan: 1, out: newPath() });
    const count = (pattern) => sentences.join().match(pattern).length;
    expect(validation).toMatchObject({ precision: 1, recall: count(/B-per/g) / count(/B-/g) });
  });
});
