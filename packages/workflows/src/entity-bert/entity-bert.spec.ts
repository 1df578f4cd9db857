import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, loadEncoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { kg, scratchFile, scratchFolder } from 'keplm/testing';
import { readEntityAttention } from 'keplm/zoo';
import { evaluateTask, findWords, finetune, predictTask, pretrain } from '..';

const newPath = () => join(scratchFolder(), 'new');
const [FAMILY, GIVEN, VERBS] = ['赵钱孙李', '甲乙丙丁', '见问和向被找等帮'].map((text) => [...text]);
// Every family name goes with every given name, so neither character tells the other.
const NAMES = FAMILY.flatMap((family) => GIVEN.map((given) => family + given));
const random = new Random(1);
const pick = (items) => items[random.below(items.length)];
const linesOf = (count) => Array.from({ length: count }, () => [0, 1, 2].map(() => pick(NAMES)).join('，'));
const [corpus, valid] = [linesOf(128), linesOf(64)].map((lines) => scratchFile('text.txt', lines.join('\n')));
const encoder = newPath();
const small = { method: 'entity-bert', encoder, corpus, maxLength: 20, threads: 1, dropout: 0, validateEvery: 99 };
const bytesOf = (folder, file = 'model.safetensors') => readFileSync(join(folder, file));
const namesIn = (bytes) => Object.keys(JSON.parse(bytes.toString('utf8', 8, 8 + bytes.readUInt32LE())));
const attentionOf = async (source) => readEntityAttention(source, (await loadEncoder(source)).bert, {});

let trained;
const lesson = { ...small, valid, keepShare: 1, steps: 120, batchSize: 16, lr: 4e-3 };
beforeAll(async () => {
  const sizes = { hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1, num_attention_heads: 2 };
  const made = Encoder.create(wordPieceTokenizer([...FAMILY, ...GIVEN, ...VERBS, '，']), sizes, new Random(1));
  made.ensureMaskedLmHead(new Random(2), { message() {} });
  await saveEncoder(made, encoder);
  trained = await pretrain({ ...lesson, out: newPath() });
});

describe('Entity-BERT pretraining', () => {
  it('restores the hidden characters of held-out names, which it cannot without entity attention', async () => {
    const control = await pretrain({ ...lesson, entityShare: 0, out: newPath() });
    expect([trained.names, trained.validation.entityTokens]).toEqual([16, 64 * 6]);
    expect(trained.validation.entityChance).toBe(1 / 16);
    expect(trained.validation.entityAccuracy).toBeGreaterThan(0.75);
    // A guess gets one in four, and a tenth of the picked characters are left to be seen.
    expect(trained.validation.mlmAccuracyInNames).toBeGreaterThan(0.7);
    expect(control.validation.mlmAccuracyInNames).toBeLessThan(0.5);
    expect(namesIn(bytesOf(trained.encoder))).toEqual(namesIn(bytesOf(encoder)));
  });

  it('resumes to the same bits, with the lexicon that it began with', async () => {
    const options = { ...small, steps: 3, minCount: 20, dropout: 0.1, out: newPath() };
    const whole = await pretrain({ ...options, out: newPath() });
    const stop = new AbortController();
    const task = (label) => ({ update: () => label === 'Training' && stop.abort(), finish() {} });
    const reporter = { message() {}, task };
    await expect(pretrain({ ...options, signal: stop.signal, reporter })).rejects.toThrow(/step 1 /);
    const again = { method: 'entity-bert', encoder, corpus, out: options.out, threads: 1, resume: true };
    await expect(pretrain({ ...again, dictionary: scratchFile('known.txt', NAMES[0]) })).rejects.toThrow(/data/);
    const resumed = await pretrain(again);
    expect(resumed.resumedFromStep).toBe(1);
    for (const file of ['model.safetensors', 'entity-bert.safetensors'])
      expect(bytesOf(resumed.encoder, file).equals(bytesOf(whole.encoder, file))).toBe(true);
  });

  it("takes a given lexicon, and goes on from an earlier model's vectors", async () => {
    const lexicon = scratchFile('names.txt', `见问\n${NAMES[5]}\n`);
    const { run } = await pretrain({ ...small, encoder: trained.run, lexicon, steps: 1, lr: 1e-30, out: newPath() });
    const [before, after] = await Promise.all([trained.run, run].map(attentionOf));
    const rowOf = ({ table, lexicon }) => table.data.subarray(64 * lexicon.idOf(NAMES[5])).slice(0, 64);
    expect(after.lexicon.names).toEqual(['见问', NAMES[5]]);
    expect(rowOf(after)).toEqual(rowOf(before));
    expect(after.projections[1].data).toEqual(before.projections[1].data);
  });

  it('refuses a run in which no name would be used, before it writes', async () => {
    const out = newPath();
    // Only the held-out text has a frequent word.
    const frequent = scratchFile('valid.txt', '见问\n'.repeat(99));
    await expect(pretrain({ ...small, valid: frequent, minCount: 99, out })).rejects.toThrow(/No name was discovered/);
    await expect(pretrain({ ...small, lexicon: frequent, out })).rejects.toThrow(/No name of the lexicon/);
    await expect(pretrain({ ...small, lexicon: frequent, minCount: 2, out })).rejects.toThrow(/Leave out --min-count/);
    await expect(pretrain({ ...small, store: 'graph', out })).rejects.toThrow(/reads no graph/);
    expect(existsSync(out)).toBe(false);
  });
});

describe('fine-tuning Entity-BERT', () => {
  // Half of the names are people's, in a chequered pattern, which neither character gives away.
  const rows = NAMES.flatMap((name, at) =>
    VERBS.map((verb) => `${verb} ${name[0]} ${name[1]}\tO ${(at + (at >> 2)) % 2 ? 'B-PER I-PER' : 'B-LOC I-LOC'}`),
  );
  const data = scratchFile('tags.tsv', `text_a\tlabel\n${rows.join('\n')}`);
  const options = { task: 'tag', train: data, valid: data, threads: 1, validateEvery: 99, lr: 3e-3 };

  it('keeps the lexicon attached through training, evaluation and prediction', async () => {
    const { run, validation, counts } = await finetune({ ...options, encoder: trained.run, steps: 60, out: newPath() });
    expect([validation.f1, counts.train.knowledgeShare]).toEqual([1, 1]);
    expect((await attentionOf(run)).table.data).not.toEqual((await attentionOf(trained.run)).table.data);
    expect((await evaluateTask({ run, data, threads: 1 })).metrics.f1).toBe(1);
    const { predictions } = await predictTask({ run, data, threads: 1 });
    expect(predictions[8].entities).toMatchObject([{ text: NAMES[1], type: 'PER' }]);
  });

  it('leaves a plain encoder where its own parts were left out', async () => {
    const first = { ...options, steps: 1, encoder: trained.run, backbone: { kind: 'plain' }, out: newPath() };
    const { run } = await finetune(first);
    const { settings } = await finetune({ ...options, steps: 1, encoder: run, out: newPath() });
    expect(settings.backbone.kind).toBe('plain');
  });
});

describe('kg words', () => {
  it('writes a lexicon without loading TensorFlow.js', () => {
    const spy = scratchFile('spy.js', "process.on('exit', () => console.error(Object.keys(require.cache).join()));");
    const [out, env] = [newPath(), { ...process.env, NODE_OPTIONS: `--require ${spy}` }];
    const { stdout, stderr } = kg(['words', corpus, '--keep-share', 1, '--out', out, '--json'], { env });
    expect(JSON.parse(stdout)).toMatchObject({ units: 128 * 6, candidates: 16 });
    expect(readFileSync(out, 'utf8').trim().split('\n').sort()).toEqual(NAMES.toSorted());
    expect(stderr).toContain('commander');
    expect(stderr).not.toMatch(/tensorflow|onnxruntime/);
  });

  it('will not write over its input', () => expect(findWords({ corpus, out: corpus })).rejects.toThrow(/is an input/));
});
