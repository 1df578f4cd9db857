import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { Random, silentReporter } from 'keplm/core';
import { loadEncoder, Packer, saveEncoder } from 'keplm/encoder';
import { hostTensor, openDevice, SafetensorsFile, writeSafetensors } from 'keplm/engine';
import { expectClose, kgJson, scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateTask, finetune, importGraph, initEncoder, pretrain, probeEncoder } from '../index';
import {
  Adapter,
  AdapterBackbone,
  adapterShape,
  Course,
  factualKnowledge,
  freezeModule,
  linguisticKnowledge,
  loadAdapter,
  weightsFingerprint,
} from 'keplm/zoo';

const folder = scratchFolder();
const encoder = join(folder, 'encoder');
const newRun = () => join(scratchFolder(), 'run');

// The relation follows from the head's name, which its marker cannot see in an encoder whose attention is silenced.
const NAMES = ['ann', 'bob', 'rome', 'oslo'];
const FILLERS = ['red', 'big', 'old', 'new'];
const records = Array.from({ length: 256 }, (_, at) => {
  const [head, tail, ...fillers] = [0, 2, 4, 6].map((shift) => (at >> shift) & 3);
  const token = [NAMES[head], FILLERS[fillers[0]], NAMES[tail], FILLERS[fillers[1]]];
  const relation = head < 2 ? 'visits' : 'hosts';
  return { token, subj_start: 0, subj_end: 0, obj_start: 2, obj_end: 2, relation };
});
const relationFile = (list) => scratchFile('relations.json', JSON.stringify(list));
const relations = relationFile(records);

// Each filler depends on the name before it, and the second name on the first.
const treeOf = ({ token }) => token.map((word, at) => `${at + 1}\t${word}\t_\tX\t_\t_\t${[0, 1, 1, 3][at]}\t_\t_\t_\n`);
const trees = scratchFile('trees.conllu', records.map((record) => treeOf(record).join('')).join('\n'));
const text = scratchFile('text.txt', records.map(({ token }) => token.join(' ')).join('\n'));

const adapt = (options) =>
  pretrain({
    method: 'k-adapter',
    encoder,
    knowledge: 'factual',
    corpus: relations,
    out: newRun(),
    maxLength: 10,
    batchSize: 16,
    validateEvery: 100,
    threads: 1,
    ...options,
  });
const SMALL = { taps: [0], adapterDepth: 1 };

let device, factual, linguistic;
beforeAll(async () => {
  await initEncoder({
    corpus: scratchFile('words.txt', `${[...NAMES, ...FILLERS].join(' ')} @ # a\n`.repeat(9)),
    out: encoder,
    layers: 2,
    hidden: 32,
  });
  const silenced = await loadEncoder(encoder);
  for (const { name, data } of silenced.parameters) if (name.includes('attention.output.dense')) data.fill(0);
  await saveEncoder(silenced, encoder);
  device = await openDevice({ threads: 1 });
});
afterAll(() => device.dispose());

describe('an adapter', () => {
  const config = (layers, hidden, heads) => ({
    num_hidden_layers: layers,
    hidden_size: hidden,
    num_attention_heads: heads,
  });

  it("has the paper's sizes beside RoBERTa-large, and their proportion beside MiniLM", () => {
    const shape = adapterShape(config(24, 1024, 16));
    expect(shape).toEqual({ taps: [0, 11, 23], width: 768, depth: 2, heads: 12 });
    const { parameters } = new Adapter('a', config(24, 1024, 16), shape);
    expect(parameters.reduce((sum, { size }) => sum + size, 0)).toBe(47_251_200);
    expect(adapterShape(config(6, 384, 12))).toEqual({ taps: [0, 2, 5], width: 128, depth: 2, heads: 4 });
    expect(adapterShape(config(1, 64, 1))).toEqual({ taps: [0], width: 32, depth: 2, heads: 1 });
  });

  function batchOf(length, ...others) {
    const packer = new Packer({ rows: 1, length });
    for (const ids of [[2, 7, 9, 8, 3], ...others]) packer.add({ ids });
    return { inputs: packer.inputs(), read: hostTensor(Int32Array.of(0, 1, 2, 3, 4)) };
  }

  async function summed() {
    const loaded = await loadEncoder(encoder);
    const adapter = new Adapter('a', loaded.bert.config, adapterShape(loaded.bert.config, { depth: 1 }));
    const random = new Random(1);
    for (const each of adapter.parameters) if (each.shape.length > 1) each.fillNormal(random, 0.2);
    return { bert: loaded.bert, adapter, backbone: new AdapterBackbone(loaded, [adapter], 'sum') };
  }

  it('reads the encoder without changing it, and ignores padding, neighbours and the layers above its taps', async () => {
    const { bert, adapter, backbone } = await summed();
    const program = device.compile(({ inputs, read }) => {
      const states = backbone.tap(inputs, read);
      const output = tf.sub(backbone.fuse(states, inputs.mask, read), states.last);
      const alone = new AdapterBackbone(backbone.encoder, [], 'sum').states(inputs, read);
      return { ...states, output, alone, plain: bert.encode(inputs, { read }) };
    });
    const run = async (batch = batchOf(5)) => structuredClone(await program.run(batch));
    const first = await run();
    expect([...first.last]).toEqual([...first.plain]);
    expect([...first.alone]).toEqual([...first.plain]);
    expectClose((await run(batchOf(12, [2, 10, 3]))).output, first.output);

    bert.layers[1].parameters.at(-1).data.fill(0.5);
    const second = await run();
    expectClose(second.output, first.output);
    expect(second.last[0]).toBeCloseTo(first.last[0] + 0.5);

    for (const { name, data } of adapter.parameters) if (name.includes('.up.')) data.fill(0);
    expectClose(
      (await run()).output,
      first[0].map((value, at) => value + first[1][at]),
    );
  });

  it('passes gradients on to the encoder while frozen', async () => {
    const { bert, adapter, backbone } = await summed();
    freezeModule(adapter);
    bert.dropout = { hidden: 0, attention: 0 };
    const program = device.compileTraining(({ inputs, read }) => ({
      loss: tf.mean(tf.square(backbone.states(inputs, read))),
    }));
    const loss = async () => (await program.run(batchOf(5), new Random(0))).loss;
    const bias = bert.parameters.find(({ name }) => name === 'embeddings.LayerNorm.bias');
    const gradientOf = (parameter) => {
      const runs = [];
      parameter.gradient.forEachRun((_, count, address) =>
        runs.push(new Float32Array(parameter.data.buffer, address, count)),
      );
      return runs.flatMap((run) => [...run]);
    };
    await loss();
    const gradient = gradientOf(bias).slice(0, 4);
    const differences = [];
    for (let at = 0; at < 4; at++) {
      bias.data[at] = 0.01;
      const above = await loss();
      bias.data[at] = -0.01;
      differences.push((above - (await loss())) / 0.02);
      bias.data[at] = 0;
    }
    expectClose(gradient, differences, 1e-3);
    expect(adapter.parameters.flatMap(gradientOf)).toEqual([]);
  });
});

describe('the examples', () => {
  async function passOf(knowledge, document, others) {
    const loaded = await loadEncoder(encoder);
    const all = [...knowledge.examples(document), ...others];
    const list = { length: all.length, get: (at) => all[at] };
    const settings = { batchSize: 1, maxLength: 32, batchTokens: 32 };
    const course = await Course.create({ knowledge, training: list, valid: list }, loaded, settings, new Random(0));
    const [pass] = await course.passes(all.slice(0, 1));
    return { ...pass, course, tokens: [...pass.inputs.tokenIds.data].map((id) => loaded.tokenizer.tokenOf(id)) };
  }

  it.each([
    [0, 1, '@ @ ann @ # # bob #', [2, 6]],
    [1, 0, '@ # ann # # @ bob @', [6, 2]],
  ])(
    'read the opening markers of head %i and tail %i, though the text has such marks',
    async (head, tail, shown, places) => {
      const document = {
        text: '@ ann # bob',
        entities: [{ name: 'ann' }, { name: 'bob' }],
        mentions: [
          { start: 2, end: 5, entity: 0 },
          { start: 8, end: 11, entity: 1 },
        ],
        relations: [{ head, relation: 'r', tail }],
      };
      const { tokens, read } = await passOf(factualKnowledge, document, [{ text: 'a', label: 's' }]);
      expect(tokens.slice(1, 9).join(' ')).toBe(shown);
      expect([...read.data]).toEqual(places);
    },
  );

  it('keep heads in step after a word of several pieces, and rule out those beyond the sentence', async () => {
    const words = [
      { start: 0, end: 5, head: 2 },
      { start: 6, end: 9, head: 0 },
      { start: 10, end: 13, head: -1 },
    ];
    const document = { text: 'ann#a bob red', entities: [], mentions: [], relations: [], words };
    const { course, read, wanted, bias } = await passOf(linguisticKnowledge, document, []);
    expect([...read.data.slice(0, 3)]).toEqual([1, 4, 5]);
    expect([...wanted.data.slice(0, 3)].map((label) => course.labels[label])).toEqual(['2', '-1', '0']);
    expect([0, 1, 2].map((word) => course.labels.filter((_, at) => bias.data[3 * word + at] < 0))).toEqual([
      ['-1'],
      ['2'],
      ['2'],
    ]);
  });
});

describe('pretraining', () => {
  const LEARN = { ...SMALL, batchSize: 32, steps: 200, lr: 0.002, dropout: 0 };

  it('learns relations that a linear head cannot, and none from labels that are mixed up', async () => {
    factual = await adapt({ ...LEARN, valid: relations });
    expect(factual.validation.accuracy).toBeGreaterThan(0.95);
    expect(factual.cache).toMatchObject({ misses: 16, hits: 192 });
    const linear = await adapt({ control: 'linear', batchSize: 32, steps: 200, valid: relations });
    expect(linear.validation.accuracy).toBe(0.5);
    // Each label now goes with each head equally often.
    const corpus = relationFile(records.map((record, at) => ({ ...record, relation: records[at >> 4].relation })));
    expect((await adapt({ ...LEARN, corpus, valid: relations })).validation.accuracy).toBeLessThan(0.8);
    await expect(
      finetune({
        task: 'relation',
        encoder,
        train: relations,
        out: newRun(),
        backbone: { kind: 'adapters', adapters: [linear.run] },
      }),
    ).rejects.toThrow('is the linear control');
  });

  it('learns heads, and changes neither the encoder nor an earlier adapter', async () => {
    const files = [factual.adapter, join(encoder, 'model.safetensors')];
    const before = files.map((file) => readFileSync(file));
    linguistic = await adapt({ ...SMALL, knowledge: 'linguistic', corpus: trees, steps: 30, lr: 0.005 });
    expect(linguistic.validation.accuracy).toBe(1);
    files.forEach((file, at) => expect(readFileSync(file).equals(before[at])).toBe(true));
    expect(existsSync(join(linguistic.run, 'encoder'))).toBe(false);
    const trained = await SafetensorsFile.use(join(linguistic.run, 'checkpoint.safetensors'), async ({ entries }) => [
      ...entries.keys(),
    ]);
    expect(trained.filter((name) => !/^(optimizer\/)?(adapters|fusion|head)\./.test(name))).toEqual([]);
  });

  it('gives the same adapter to the bit with no cache, and when stopped and resumed with part of one', async () => {
    const options = { ...SMALL, limit: 48, epochs: 3 };
    const whole = await adapt(options);
    const stop = new AbortController();
    const task = (label) => ({ update: (share) => label === 'Training' && share > 0.4 && stop.abort(), finish() {} });
    const out = newRun();
    await expect(
      adapt({ ...options, out, cacheMegabytes: 0, signal: stop.signal, reporter: { ...silentReporter, task } }),
    ).rejects.toThrow('stopped at step 4');
    const resumed = await adapt({ ...options, out, resume: true, cacheMegabytes: 0.05 });
    expect(resumed.cache.bytes).toBeGreaterThan(0);
    expect(resumed.cache.bytes).toBeLessThanOrEqual(50_000);
    expect(readFileSync(resumed.adapter).equals(readFileSync(whole.adapter))).toBe(true);
  });

  it('takes facts from a store for plain text', async () => {
    const store = join(scratchFolder(), 'store');
    await importGraph({ paths: [scratchFile('facts.tsv', 'Ann\tlikes\tRome\nOslo\tfeeds\tBob\n')], store });
    const lines = FILLERS.flatMap((word) => [`Ann ${word} Rome.`, `Bob ${word} Oslo.`, `Ann ${word} Bob.`]);
    const { knowledge } = await adapt({
      control: 'linear',
      store,
      corpus: scratchFile('text.txt', lines.join('\n')),
      steps: 0,
    });
    expect(knowledge).toEqual([{ name: 'factual', train: 7, valid: 1, labels: 2 }]);
  });

  it('trains the encoder itself on both kinds, as a control, and an adapter then refuses it', async () => {
    const corpus = dirname(relationFile(records.slice(0, 16)));
    writeFileSync(
      join(corpus, 'trees.conllu'),
      records
        .slice(0, 16)
        .map((record) => treeOf(record).join(''))
        .join('\n'),
    );
    const result = await adapt({
      control: 'multi-task',
      knowledge: ['factual', 'linguistic'],
      corpus,
      valid: corpus,
      epochs: 15,
      lr: 0.003,
    });
    const { accuracy, factualAccuracy, linguisticAccuracy } = result.validation;
    expect([accuracy, linguisticAccuracy, result.adapter]).toEqual([(factualAccuracy + 1) / 2, 1, undefined]);
    await expect(loadAdapter(factual.adapter, (await loadEncoder(result.run)).bert)).rejects.toThrow(
      `belongs to the encoder "${encoder}"`,
    );
  });

  it("takes a kind of knowledge from the user's file", () => {
    const file = scratchFile(
      'first.js',
      "module.exports = { name: 'first', examples: ({ text }) => [{ text, marks: [{ start: 0, end: 3 }], label: text[0] }] };",
    );
    const flags = ['--taps', 0, '--adapter-depth', 1, '--steps', 0, '--threads', 1, '--out', newRun()];
    const result = kgJson([
      'pretrain',
      'k-adapter',
      '--encoder',
      encoder,
      '--knowledge',
      file,
      '--corpus',
      text,
      ...flags,
    ]);
    expect(result.knowledge).toEqual([{ name: 'first', train: 243, valid: 13, labels: 4 }]);
  });

  it.each([
    [{ knowledge: 'factuel' }, 'factual'],
    [{ knowledge: ['factual', 'linguistic'] }, 'An adapter learns one kind'],
    [{ knowledge: 'linguistic' }, 'in CoNLL-U'],
    [{ knowledge: { name: 'x', examples: () => [{ words: ['a'], labels: [] }] } }, 'not one label for each word'],
    [{ taps: [0, 2] }, 'from 0 to 1'],
  ])('refuses %j', (options, message) => expect(adapt(options)).rejects.toThrow(message));

  it('refuses a file that is no adapter, or of a later format', async () => {
    const { bert } = await loadEncoder(encoder);
    await expect(loadAdapter(join(encoder, 'model.safetensors'), bert)).rejects.toThrow('this is not an adapter');
    const later = join(scratchFolder(), 'adapter.safetensors');
    await writeSafetensors(later, [], { adapter: '{"formatVersion": 2}' });
    await expect(loadAdapter(later, bert)).rejects.toThrow('Upgrade keplm');
  });
});

describe('using adapters', () => {
  it('fine-tunes with two, which stay fixed, in a run that outlives their files', async () => {
    const untrained = await pretrain({
      method: 'k-adapter',
      encoder,
      control: 'untrained',
      ...SMALL,
      out: newRun(),
      threads: 1,
    });
    const backbone = { kind: 'adapters', adapters: [factual.adapter, untrained.run] };
    const data = relationFile(records.slice(0, 16));
    const options = { train: data, valid: data, steps: 30, lr: 0.001, validateEvery: 100, threads: 1 };
    const { run, validation, settings } = await finetune({
      task: 'relation',
      encoder,
      backbone,
      out: newRun(),
      ...options,
    });
    expect(validation.accuracy).toBe(1);
    rmSync(untrained.run, { recursive: true });
    expect((await evaluateTask({ run, data, threads: 1 })).metrics).toEqual(validation);
    const { bert } = await loadEncoder(encoder);
    expect(weightsFingerprint((await loadEncoder(run)).bert)).not.toBe(weightsFingerprint(bert));
    const { adapter } = await loadAdapter(factual.adapter, bert, 'adapters.0');
    await SafetensorsFile.use(join(run, 'model.safetensors'), async (file) => {
      for (const { name, data } of adapter.parameters) await file.readInto(name, data);
    });
    expect(weightsFingerprint(adapter)).toBe(settings.backbone.adapters[0].fingerprint);
  });

  it('probes an encoder that has no masked-LM head, by fitting one', async () => {
    const data = scratchFolder();
    mkdirSync(join(data, 'Squad'));
    writeFileSync(
      join(data, 'Squad/test.jsonl'),
      JSON.stringify({ obj_label: 'rome', masked_sentences: ['ann [MASK] bob'] }),
    );
    const options = { encoder, data, adapters: [linguistic.run], threads: 1 };
    await expect(probeEncoder(options)).rejects.toThrow('Give --corpus');
    const corpus = scratchFile('text.txt', 'ann rome bob\n'.repeat(32));
    expect((await probeEncoder({ ...options, corpus, steps: 20 })).p1).toBe(1);
  });
});
