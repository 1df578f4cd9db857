import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { Random } from 'keplm/core';
import { Encoder, loadEncoder, saveEncoder, trainTokenizer } from 'keplm/encoder';
import { withDevice } from 'keplm/engine';
import { Framer, PlainBackbone, Predictor, readExamples, splitExamples, taskKindOf, TaskModel } from 'keplm/tasks';
import { dataPath, describeWithData, expectClose, kg, scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateTask, finetune, predictTask } from '../index';

const [NAMES, PLACES, FILLERS] = ['ann bob cy', 'rome oslo lima', 'one two six ten red big'].map((all) =>
  all.split(' '),
);
const encoder = scratchFolder();
let tokenizer;

beforeAll(async () => {
  tokenizer = await trainTokenizer(
    new Array(5).fill([...NAMES, ...PLACES, ...FILLERS, 'a who where @ # 北 京'].join(' ')),
    200,
  );
  const sizes = {
    hidden_size: 16,
    num_attention_heads: 2,
    num_hidden_layers: 1,
    intermediate_size: 16,
    max_position_embeddings: 64,
  };
  await saveEncoder(Encoder.create(tokenizer, sizes, new Random(0)), encoder);
});

const random = new Random(1);
const pick = (values) => values[random.below(values.length)];
const filler = (most) => Array.from({ length: 1 + random.below(most) }, () => pick(FILLERS)).join(' ');
const jsonLines = (records) => scratchFile('data.jsonl', records.map((record) => JSON.stringify(record)).join('\n'));
const generate = (count, make) => jsonLines(Array.from({ length: count }, (_, at) => make(at)).flat());
const QUICK = {
  encoder,
  threads: 1,
  steps: 40,
  batchSize: 16,
  batchTokens: 96,
  lr: 0.02,
  headRate: 1,
  dropout: 0,
  validateEvery: 100,
};
const read = (task, name, content, { layout = {}, settings = {}, labelled = true } = {}) =>
  readExamples(taskKindOf({ task }), scratchFile(name, content), { layout, settings, labelled });

/** A name or a place among fillers. Only that word decides the label, so an example without it is at chance. */
const either = (isName) => pick(isName ? NAMES : PLACES);
const among = (word, most = 2) => `${filler(most)} ${word} ${filler(most)}`;

describe('every task learns a rule, and its run gives the same scores when loaded', () => {
  const markedPair = (first, second) => `${filler(20)} <e1>${first}</e1> one <e2>${second}</e2>`;
  const tagOf = (word) => (NAMES.includes(word) ? 'B-PER' : PLACES.includes(word) ? 'B-LOC' : 'O');
  it.each([
    ['classify', {}, (at) => ({ text: among(either(at % 2)), label: at % 2 ? 'name' : 'place' })],
    [
      'classify',
      { steps: 80, lr: 0.01 },
      (at) => ({ text_a: filler(4), text_b: among(either(at % 2)), score: at % 2 ? 100.5 : 90 }),
    ],
    ['rank', {}, (qid) => [0, 0, 1].map((label) => ({ qid, text_a: 'who', text_b: among(either(label)), label }))],
    [
      'tag',
      { maxLength: 8 },
      (at) => {
        const tokens = among(either(at % 2), 8).split(' ');
        return { tokens, tags: tokens.map(tagOf) };
      },
    ],
    [
      'type',
      { maxLength: 6 },
      (at) => ({ text: among(`<e1>${either(at % 2)}</e1>`, 12), labels: at % 2 ? ['a', 'b'] : ['c'] }),
    ],
    ['relation', { maxLength: 8 }, (at) => ({ text: markedPair(either(at % 2), 'red'), relation: at % 2 ? 'a' : 'b' })],
    [
      'choice',
      {},
      (at) => ({
        context: filler(4),
        question: 'who',
        choices: [0, 1, 2].map((place) => either(place === at % 3)),
        label: at % 3,
      }),
    ],
    [
      'qa',
      { maxLength: 10 },
      (at) => {
        const answer = pick(NAMES);
        const passages = [among(pick(PLACES)), among(answer, 6)];
        return { question: 'who', passages: at % 2 ? passages : passages.reverse(), answer };
      },
    ],
  ])('%s', async (task, options, make) => {
    const [train, valid, run] = [generate(128, make), generate(20, make), scratchFolder()];
    const { validation, metric } = await finetune({ ...QUICK, ...options, task, train, valid, out: run });
    expect(validation[metric]).toBeGreaterThan(0.9);
    expect((await evaluateTask({ run, data: valid, threads: 1 })).metrics).toEqual(validation);
    expect((await evaluateTask({ run })).metrics).toEqual(validation);
    const { predictions } = await predictTask({ run, data: valid, threads: 1 });
    expect(predictions.map(({ line }) => line)).toEqual(
      readFileSync(valid, 'utf8')
        .split('\n')
        .map((_, at) => at + 1),
    );
  });

  it('few-shot relations, on relations that training never saw', async () => {
    const words = [...NAMES, ...PLACES];
    const make = (at) => ({ text: markedPair(words[at % 6], words[at % 6]), relation: words[at % 6] });
    const [train, run] = [generate(60, make), scratchFolder()];
    const options = { task: 'relation', ways: 2, shots: 2, maxLength: 8, batchSize: 4, lr: 0.005, train, out: run };
    const { validation, counts } = await finetune({ ...QUICK, ...options });
    expect([counts.train.examples, counts.valid.examples]).toEqual([40, 20]);
    expect(validation.accuracy).toBeGreaterThan(0.9);
    const { predictions } = await predictTask({ run, data: generate(6, make), support: train, threads: 1 });
    expect(predictions.map(({ prediction }) => prediction)).toEqual(words);
  });
});

describe('a run', () => {
  const rows = Array.from({ length: 60 }, (_, at) => `${among(either(at % 2), 6)}\tignored\t${at % 2}`);
  const options = {
    ...QUICK,
    task: 'classify',
    train: scratchFile('train.tsv', rows.join('\n')),
    dropout: 0.1,
    steps: 6,
  };
  const columns = { textColumn: '1', labelColumn: '3' };
  const run = scratchFolder();
  beforeAll(() => finetune({ ...options, ...columns, out: run }));

  it('resumes to the weights of an unbroken one, and remembers its columns', async () => {
    const [out, stop] = [scratchFolder(), new AbortController()];
    const task = (label) => ({ update: (share) => label === 'Training' && share >= 0.5 && stop.abort(), finish() {} });
    const broken = finetune({ ...options, ...columns, out, signal: stop.signal, reporter: { message() {}, task } });
    await expect(broken).rejects.toMatchObject({ code: 'KG_INTERRUPTED' });
    expect(await finetune({ ...options, out, resume: true })).toMatchObject({ resumedFromStep: 3 });
    const weights = (folder) => readFileSync(join(folder, 'encoder/model.safetensors'));
    expect(weights(out).equals(weights(run))).toBe(true);
  });

  it('gives a text the same logits in any company, and says which texts were cut', async () => {
    const texts = ['ann', '', 'big '.repeat(100), ...rows.map((row) => row.split('\t')[0])];
    const predict = (lines) => predictTask({ run, data: scratchFile('new.txt', lines.join('\n')), threads: 1 });
    const [together, alone] = [await predict(texts), await predict([texts[9]])];
    expectClose(together.predictions[9].logits, alone.predictions[0].logits);
    expect(together.counts).toEqual({ examples: texts.length, cut: 1, windowed: 0 });
    expect(together.predictions.findIndex(({ cut }) => cut)).toBe(2);
  });

  it('names the line of an unknown label, and never writes over its input', async () => {
    const data = scratchFile('test.csv', 'Label,Text\n0,"ann,\nbob"\n7,rome\n');
    await expect(evaluateTask({ run, data })).rejects.toThrow('test.csv:4: the label "7" is unknown');
    await expect(predictTask({ run, data, out: data })).rejects.toMatchObject({ code: 'KG_USAGE' });
  });

  it('predicts from the command line', () => {
    const out = join(scratchFolder(), 'labels.txt');
    expect(kg(['predict', run, '--data', options.train, '--out', out, '--threads', 1]).status).toBe(0);
    expect(readFileSync(out, 'utf8')).toMatch(/^([01]\n){60}$/);
  });
});

it('reads the states where a backbone has moved the tokens', async () => {
  /** Writes each frame backwards, with its positions, which changes no state. */
  class Reversed extends PlainBackbone {
    sequences(frames) {
      return frames.map(({ ids }) => ({
        ids: ids.toReversed(),
        places: [...ids.keys()].reverse(),
        notes: ['reversed'],
      }));
    }
    feeds(packer, sequences) {
      const inputs = packer.inputs();
      packer.spans.forEach(({ start }, at) => inputs.positionIds.data.set(sequences[at].places, start));
      return inputs;
    }
  }
  const examples = await read(
    'relation',
    'r.tsv',
    'text\tlabel\none <e2>ann</e2> <e1>rome</e1>\ta\n<e1>bob</e1> <e2>cy</e2> ten\tb',
  );
  const settings = { task: 'relation', labels: ['a', 'b'], maxLength: 32, batchTokens: 64, seed: 0, headRate: 1 };
  const logitsBy = async (Backbone, counts) => {
    const model = await TaskModel.create(taskKindOf(settings), new Backbone(await loadEncoder(encoder)), settings);
    const ready = await model.prepare(examples);
    expect(ready.counts).toMatchObject(counts);
    const decisions = await withDevice({ threads: 1 }, (device) => new Predictor(model, device).decide(ready));
    return decisions.flatMap(({ logits }) => logits);
  };
  expectClose(await logitsBy(Reversed, { reversed: 2 }), await logitsBy(PlainBackbone, {}));
});

describe('frames', () => {
  const textOf = (count) => ({
    text: '',
    pieces: Array.from({ length: count }, (_, at) => ({ id: 1000 + at, start: at, end: at + 1 })),
  });
  const holds = (...parts) => fc.assert(fc.asyncProperty(...parts), { seed: 0, numRuns: 40 });

  it('give each piece of a long text to one window, which shows it', () =>
    holds(fc.integer({ min: 3, max: 20 }), fc.nat(80), async (length, count) => {
      const windows = (await Framer.create(tokenizer, length)).windows(textOf(count));
      const owned = windows.flatMap(({ frame, window: { own }, shift }) =>
        frame.ids.slice(own.start + shift, own.end + shift),
      );
      expect(owned).toEqual(textOf(count).pieces.map(({ id }) => id));
      expect(Math.max(...windows.map(({ frame }) => frame.ids.length))).toBeLessThanOrEqual(length);
    }));

  it('keep both mentions between their own markers, however far apart or nested', () => {
    const mark = fc
      .tuple(fc.nat(50), fc.integer({ min: 1, max: 9 }))
      .map(([start, length]) => ({ start, end: start + length }));
    return holds(fc.integer({ min: 8, max: 30 }), mark, mark, async (length, ...marks) => {
      const { ids, spans } = (await Framer.create(tokenizer, length)).marked(textOf(60), marks);
      expect(ids.length).toBe(length);
      spans.forEach(({ start, end }, at) => {
        expect([ids[start], ids[end - 1]].map((id) => tokenizer.tokenOf(id))).toEqual(['@#'[at], '@#'[at]]);
        expect(ids.slice(start, end)).toContain(1000 + marks[at].start);
      });
    });
  });
});

describe('files', () => {
  const pairs = (examples) => examples.map(({ texts, label }) => [...texts, label]);
  it.each([
    ['a.tsv', '\ufeffQuality\t#1 ID\t#1 String\t#2 String\r\n1\t7\t"a, b\tc\r\n\r\n0\t8\td\te\r\n'],
    ['a.txt', '"a, b\tc\t1\nd\te\t0'],
    ['a.csv', 'My reviews;;\n;;\nText A;Text B;LABEL\n"""a, b";c;1\nd;e;0\n'],
    [
      'a.json',
      '[{"sentence1": "\\"a, b", "sentence2": "c", "label": 1},\n{"label": 0, "sentence1": "d", "sentence2": "e"}]',
    ],
  ])('reads the same pairs from %s', async (name, content) => {
    expect(pairs(await read('classify', name, content))).toEqual([
      ['"a, b', 'c', '1'],
      ['d', 'e', '0'],
    ]);
  });

  it.each([
    ['classify', 'label\ttext_a\n1\ta\n0\n1\tb', ':3: expected 2 tab-separated fields, found 1'],
    ['classify', 'stars\tbody\n1\ta\n0\tb', 'no column was found for the text'],
    ['tag', 'text_a\tlabel\na b\tO', ':2: there are 2 words and 1 tags'],
    ['tag', 'a\tO\nb\tO\n\nc\tO\nd\n', ':5: expected a word and its tag'],
    [
      'type',
      '[{"sent": "ab", "start": 0, "end": 1, "labels": []}, {"sent": "ab", "start": 1, "end": 3, "labels": []}]',
      'in record 2, the text has no stretch',
    ],
    ['relation', '1\t"<e1>a</e1> b"\nOther', ':1: the text does not mark one mention with <e2>'],
    ['qa', '{"question": "q", "context": "a", "answer": "b"}', ':1: the answer "b" is not in the passage'],
  ])('says what is wrong for %s: %j', (task, content, message) =>
    expect(read(task, 'bad.txt', content)).rejects.toThrow(message),
  );

  it('makes no class of a slip', async () => {
    const examples = await read('classify', 'a.csv', 'text,label\na,pos\nb,neg\nc,POS');
    expect(() => taskKindOf({ task: 'classify' }).survey(examples, {})).toThrow(
      ':4: the label "POS" was earlier written "pos"',
    );
  });

  it("counts offsets in code points, and keeps TACRED's no_relation", async () => {
    const mentions = ({ text, marks }) => marks.map(({ start, end }) => text.slice(start, end));
    const [typed] = await read('type', 'a.json', '[{"sent": "😀 ann", "start": 2, "end": 5, "labels": []}]');
    expect(mentions(typed)).toEqual(['ann']);
    const record = {
      token: ['a', 'b', 'c'],
      subj_start: 1,
      subj_end: 2,
      obj_start: 0,
      obj_end: 0,
      relation: 'no_relation',
    };
    const [related] = await read('relation', 'a.json', JSON.stringify([record]));
    expect([mentions(related), related.labels]).toEqual([['b c', 'a'], ['no_relation']]);
  });

  it('holds out whole documents, and the same ones whatever the subset', () => {
    const train = Array.from({ length: 200 }, (_, at) => ({ group: `${at % 40}`, at }));
    const [all, few] = [undefined, 30].map((limit) =>
      splitExamples({ train }, { splitSeed: 0, testShare: 0.2, limit }),
    );
    expect([all.train, all.valid, all.test].map((split) => new Set(split.map(({ group }) => group)).size)).toEqual([
      28, 4, 8,
    ]);
    expect([few.train.length, few.valid, few.test]).toEqual([30, all.valid, all.test]);
  });
});

describeWithData('public data', () => {
  it.each([
    ['classify', 'book_review/dev.tsv', 10000],
    ['classify', 'lcqmc/dev.txt', 8802],
    ['classify', 'mrpc/train.tsv', 3668],
    ['tag', 'msra_ner/dev.tsv', 2318],
    ['tag', 'wnut17/wnut17train.conll', 3394],
    ['type', 'open-entity/dev.json', 1998],
    ['relation', 'semeval2010-task8/TEST_FILE_FULL.TXT', 2717],
    ['relation', 'fewrel/val_wiki.json', 11200],
    ['choice', 'cosmosqa/valid.csv', 2985],
    ['qa', 'xquad/xquad.zh.json', 1190],
  ])('%s reads all of %s', async (task, file, count) => {
    const request = { layout: {}, settings: {}, labelled: true };
    expect((await readExamples(taskKindOf({ task }), dataPath(`${file}.gz`), request)).length).toBe(count);
  });
});
