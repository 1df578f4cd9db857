// keplm's side of the encoder suite. Each job runs in a process of its own, so that its peak memory is its own.
import * as tf from '@tensorflow/tfjs';
import core from 'keplm/core';
import encoders from 'keplm/encoder';
import engine from 'keplm/engine';

const { Embedder, Encoder, Linear, loadEncoder, MaskedLmHead, packAll, parametersOf } = encoders;

/** The defaults of `kg pretrain mlm`. */
const PASS = { rows: 8, length: 128 };
const ADAMW = { kind: 'adam', weightDecay: 0.01 };

async function secondsOf(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** Returns a function that makes one update from some passes. */
function stepper(device, modules, settings, loss) {
  const random = new core.Random(0);
  const optimizer = new engine.Optimizer(parametersOf(...modules), settings);
  const program = device.compileTraining((pass) => ({ loss: loss(pass) }));
  let steps = 0;
  return async (passes) => {
    for (const pass of passes) {
      const { loss } = await program.run(pass, random);
      if (!Number.isFinite(loss)) throw new Error(`The loss is ${loss}`);
    }
    await device.update(optimizer, ++steps, 1e-5);
  };
}

/** Returns a function that takes one step on some texts, in one pass of this shape. */
function classifier(device, bert, shape) {
  const head = new Linear('classifier', bert.config.hidden_size, 2);
  encoders.randomize(head, new core.Random(0));
  const step = stepper(device, [bert, head], ADAMW, ({ texts, labels }) =>
    tf.mean(engine.crossEntropy(head.apply(encoders.encodePooled(bert, texts)), labels)),
  );
  return (texts) => {
    const [{ packer }] = packAll(texts, shape);
    const labels = engine.hostTensor(core.range(packer.spans.length).map((slot) => slot % 2));
    return step([{ texts: encoders.pooledBatch(packer, 'mean', labels.data.length), labels }]);
  };
}

function maskedLmStepper(device, bert, head) {
  bert.densePositions = true;
  return stepper(device, [bert, head], { ...ADAMW, clipNorm: 1 }, (pass) => head.loss(pass));
}

/** Its weights are uniform, which take far less time to draw than normal ones. */
const untrained = (sizes, random) =>
  Encoder.create(encoders.wordPieceTokenizer(['word']), sizes, { normal: () => 3.5 * (random.next() - 0.5) });

/** The best of several products of two square matrices. */
export async function matrixProduct({ size }) {
  const matrix = engine.hostTensor(new Float32Array(size * size).fill(0.5), [size, size]);
  return engine.withDevice({}, async (device) => {
    const program = device.compile(({ a, b }) => ({ product: tf.matMul(a, b) }));
    const times = [];
    for (let run = 0; run < 8; run++) times.push(await secondsOf(() => program.run({ a: matrix, b: matrix })));
    return { gflops: (2e-9 * size ** 3) / Math.min(...times) };
  });
}

export async function equalRows({ model, batches, length }) {
  const { bert, tokenizer } = await loadEncoder(model);
  const { hidden_size: hidden, intermediate_size: wide, num_hidden_layers: layers } = bert.config;
  const seconds = await engine.withDevice({}, async (device) => {
    const step = classifier(device, bert, { rows: batches[0].length, length });
    const train = async (batch) => step(await tokenizer.encode(batch, length));
    await train(batches[0]);
    return secondsOf(async () => {
      for (const batch of batches) await train(batch);
    });
  });
  // Each product of the forward pass has two more in the backward pass.
  const flopsPerToken = 3 * 2 * layers * hidden * (4 * hidden + 2 * wide + 2 * length);
  return { seconds, gflops: (1e-9 * batches.flat().length * length * flopsPerToken) / seconds };
}

export async function maskedLm({ model, batches }) {
  const encoder = await loadEncoder(model);
  const random = new core.Random(0);
  const head = encoder.ensureMaskedLmHead(random, core.silentReporter);
  return engine.withDevice({}, async (device) => {
    const step = maskedLmStepper(device, encoder.bert, head);
    const epoch = async () => {
      for (const batch of batches)
        await step((await encoders.maskPassages(batch, encoder.tokenizer, PASS, random)).passes);
    };
    // A real run traces its few dozen shapes once, and these few steps would do so nearly every time.
    await epoch();
    return { seconds: await secondsOf(epoch) };
  });
}

export async function encoding({ model, texts, maxLength }) {
  const encoder = await loadEncoder(model);
  const vectors = new Float32Array(texts.length * encoder.bert.config.hidden_size);
  return engine.withDevice({}, async (device) => {
    const embedder = new Embedder(device, encoder, 'mean', maxLength);
    const embed = (length) => embedder.embed({ length, get: (index) => texts[index] }, vectors);
    await embed(32);
    return { seconds: await secondsOf(() => embed(texts.length)) };
  });
}

/** The median step of a classifier whose tokens come from all over its vocabulary. */
export async function stepByVocabulary({ sizes, shape }) {
  const random = new core.Random(0);
  const { bert } = untrained(sizes, random);
  const text = () => ({ ids: Array.from({ length: shape.length }, () => random.below(sizes.vocab_size)) });
  return engine.withDevice({}, async (device) => {
    const step = classifier(device, bert, shape);
    const times = [];
    for (let run = 0; run < 9; run++) times.push(await secondsOf(() => step(Array.from({ length: shape.rows }, text))));
    return { seconds: times.sort((a, b) => a - b)[4] };
  });
}

/** One masked-LM step of a full pass and a second one, for which the gradients must be held twice. */
export async function largeStep({ sizes }) {
  const random = new core.Random(0);
  const { bert, tokenizer } = untrained(sizes, random);
  const head = new MaskedLmHead(bert);
  encoders.randomize(head, random);
  const passages = new Array(PASS.rows + 1).fill('word '.repeat(PASS.length - 2));
  const { passes } = await encoders.maskPassages(passages, tokenizer, PASS, random);
  await engine.withDevice({}, (device) => maskedLmStepper(device, bert, head)(passes));
  return {};
}

/** Tokenizes and trains a small encoder. Returns the resident megabytes after each step. */
export async function residentMemory({ batches }) {
  const tokenizer = await encoders.trainTokenizer(batches.flat().slice(0, 2000), 2000);
  const sizes = { hidden_size: 32, num_attention_heads: 2, num_hidden_layers: 2, intermediate_size: 64 };
  const { bert } = Encoder.create(tokenizer, sizes, new core.Random(0));
  const resident = [];
  await engine.withDevice({}, async (device) => {
    const step = classifier(device, bert, { rows: 4, length: 64 });
    for (const batch of batches) {
      await step(await tokenizer.encode(batch, 64));
      resident.push(process.memoryUsage.rss() / 1e6);
    }
  });
  return { resident };
}
