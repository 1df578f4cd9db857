import { Random } from 'keplm/core';
import { Encoder, saveEncoder, wordPieceTokenizer } from 'keplm/encoder';
import { scratchFile, scratchFolder } from 'keplm/testing';
import { evaluateTask, finetune, predictTask } from '../index';

const random = new Random(1);
const fileOf = (records) => scratchFile('documents.json', JSON.stringify(records));

/** Each word has a window of its own. The person lives in the city, and nothing holds of the dog. */
function documentOf(person) {
  const words = random.shuffle([person, 'rome', 'rex']);
  return {
    title: String(random.uint32()),
    sents: words.map((word) => [word, ...'aaaaa']),
    vertexSet: words.map((name, at) => [{ name, sent_id: at, pos: [0, 1] }]),
    labels: [{ h: words.indexOf(person), r: person === 'ann' ? 'lives' : 'works', t: words.indexOf('rome') }],
  };
}
const documents = (count) => Array.from({ length: count }, (_, at) => documentOf(at % 2 ? 'ann' : 'bob'));

it('learns relations across windows, and keeps the threshold and the facts that training gave it', async () => {
  const [encoder, run] = [scratchFolder(), scratchFolder()];
  const sizes = { hidden_size: 16, intermediate_size: 16, num_hidden_layers: 1, num_attention_heads: 2 };
  await saveEncoder(Encoder.create(wordPieceTokenizer('a ann bob rome rex'.split(' ')), sizes, new Random(0)), encoder);
  const lone = { sents: [['rex']], vertexSet: [[{ name: 'rex', sent_id: 0, pos: [0, 1] }]], labels: [] };
  const [train, valid] = [fileOf([...documents(24), lone]), fileOf(documents(8))];
  // Half of the test's facts are spelt anew. Two more are of a relation that training lacks.
  const held = [...documents(2), documentOf('Bob'), documentOf('BOB')];
  for (const { labels } of held.slice(0, 2)) labels.push({ ...labels[0], r: 'left' });
  const test = fileOf(held);
  const options = { steps: 30, lr: 0.003, headRate: 1, dropout: 0, maxLength: 8, validateEvery: 99, threads: 1 };
  const result = await finetune({ ...options, task: 'doc-relation', encoder, train, valid, test, out: run });

  // Every correct fact is a familiar one.
  expect(result.validation).toMatchObject({ f1: 1, ignF1: 0 });
  expect(result.counts.valid).toEqual({ examples: 8, cut: 0, windowed: 8 });
  const { threshold } = result.validation;
  expect(threshold).not.toBe(0.5);
  expect(result.test).toEqual({ f1: 0.8, ignF1: 0.8, precision: 1, recall: 4 / 6, threshold });
  expect((await evaluateTask({ run, data: test, threads: 1 })).metrics).toEqual(result.test);
  expect((await evaluateTask({ run, data: valid, threads: 1 })).metrics).toEqual(result.validation);

  const [{ h, t }] = held[0].labels;
  const { predictions } = await predictTask({
    run,
    data: fileOf([{ ...held[0], labels: undefined }, lone]),
    threads: 1,
  });
  expect(predictions).toMatchObject([
    { id: held[0].title, prediction: [`works(${h},${t})`], relations: [{ headName: 'bob', tailName: 'rome' }] },
    { prediction: [], relations: [] },
  ]);
});
