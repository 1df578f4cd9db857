import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from 'keplm/core';
import { Encoder, saveEncoder, trainTokenizer } from 'keplm/encoder';
import { expectClose, kg, scratchFile, scratchFolder } from 'keplm/testing';
import { easyNlp } from '../index';
import { pythonFloat, pythonFloat32, pythonString } from './python-text';

const WORDS = ['good', 'bad', 'one', 'two', 'six'];
const [encoder, checkpoint] = [scratchFolder(), scratchFolder()];
const rows = Array.from({ length: 33 }, (_, at) => [at % 2, at, `${at}b`, `"${WORDS[2 + (at % 3)]}`, WORDS[at % 2]]);
const tableOf = (rows) => scratchFile('table.tsv', rows.map((row) => `${row.join('\t')}\r\n`).join(''));
// Three labels of the validation table are wrong, so that its accuracy says something.
const [train, dev] = [rows, rows.map(([label, ...rest], at) => [at < 3 ? 1 - label : label, ...rest])].map(tableOf);
const COLUMNS = {
  input_schema: 'label:str:1,sid1:str:1,sid2:str:1,sent1:str:1,sent2:str:1',
  first_sequence: 'sent1',
  second_sequence: 'sent2',
  label_name: 'label',
};
const SHARED = { ...COLUMNS, tables: dev, checkpoint_dir: checkpoint, threads: 1 };
let log;

beforeAll(async () => {
  const tokenizer = await trainTokenizer(new Array(5).fill(WORDS.join(' ')), 100);
  const sizes = { hidden_size: 16, num_attention_heads: 2, num_hidden_layers: 1, intermediate_size: 16 };
  await saveEncoder(Encoder.create(tokenizer, sizes, new Random(0)), encoder);
  log = kg([
    ...['easynlp', '--mode', 'train', '--worker_gpu=-1', `--tables=${train},${dev}`, '--app_name=text_classify'],
    ...Object.entries(COLUMNS).map(([flag, value]) => `--${flag}=${value}`),
    ...['--label_enumerate_values=1,0', `--checkpoint_path=${checkpoint}`, '--learning_rate=2e-2', '--epoch_num=10'],
    ...['--random_seed=42', '--save_checkpoint_steps=15', '--logging_steps=100', '--sequence_length=128'],
    ...['--train_batch_size=11', '--nproc_per_node', '1', '--threads=1'],
    `--user_defined_parameters=\n  pretrain_model_name_or_path=${encoder}\n`,
  ]);
});

it("trains with the tutorial's flags, in both syntaxes and with their aliases", () => {
  expect(log.stdout).toMatch(new RegExp(`^\\[[-\\d]{10} [:\\d]{8},\\d{3} INFO\\] Best score: ${30 / 33}$`, 'm'));
  expect(log.stderr.match(/(?<=step )\d+(?=:)/g)).toEqual(['15', '30']);
  const read = (file) => JSON.parse(readFileSync(join(checkpoint, file), 'utf8'));
  expect(read('label_mapping.json')).toEqual({ 1: 0, 0: 1 });
  expect(read('run.json').settings).toMatchObject({ seed: 42, lr: 0.02, batchSize: 11, maxLength: 128, headRate: 1 });
});

it("evaluates to training's best score, with the checkpoint's order of labels", async () => {
  const { metrics, labels } = await easyNlp({ ...SHARED, mode: 'evaluate', label_enumerate_values: '0,1' });
  expect([metrics.accuracy, labels]).toEqual([30 / 33, ['1', '0']]);
});

it.each([1, 33])('predicts a line of five consistent fields for each of %d rows', async (count) => {
  const outputs = join(scratchFolder(), 'dev.pred.tsv');
  const columns = { output_schema: 'predictions,probabilities,logits,output', append_cols: 'label' };
  await easyNlp({ ...SHARED, ...columns, mode: 'predict', tables: tableOf(rows.slice(0, count)), outputs });
  const lines = readFileSync(outputs, 'utf8').split('\n');
  expect([lines.pop(), lines.length]).toEqual(['', count]);
  lines.forEach((line, at) => {
    const [prediction, probabilities, logits, output, ...appended] = line.split('\t');
    expect([prediction, ...appended]).toEqual([`${at % 2}`, `${at % 2}`]);
    const [one, zero] = logits.split(',').map(Number);
    const expected = [1 / (1 + Math.exp(zero - one)), 1 / (1 + Math.exp(one - zero))];
    expectClose(probabilities.split(',').map(Number), expected, 1e-6);
    expect(output).toMatch(new RegExp(`^\\[{'pred': '${prediction}', 'prob': [^ ]+, 'logit': [^ ]+}, {'pred'.*}\\]$`));
    expectClose([JSON.parse(output.replaceAll("'", '"'))[0].prob], [Math.max(...expected)], 1e-6);
  });
});

it("pretrains DKPLM on the tutorial's files, and fine-tunes from that as from any encoder", async () => {
  const line = (at) =>
    `{'text': '[ENT]${WORDS[at % 2]}[ENT] one two six one', 'relation_id': [1], 'replced_entity_id': [${1 + (at % 2)}]}`;
  const corpus = scratchFile('train_corpus.txt', rows.map((_, at) => line(at)).join('\n'));
  const [entities, relations] = ['0,0\n1,0\n0,1\n', '0,0\n1,1\n'].map((vectors) => scratchFile('emb.txt', vectors));
  const start = (model) => `pretrain_model_name_or_path=${model}`;
  const training = { checkpoint_dir: scratchFolder(), epoch_num: 1, micro_batch_size: 32, threads: 1 };
  const { run } = await easyNlp({
    ...training,
    app_name: 'language_modeling',
    tables: `${corpus},${corpus}`,
    user_defined_parameters: `${start(encoder)} entity_emb_file=${entities} rel_emb_file=${relations}`,
  });
  const manifest = JSON.parse(readFileSync(join(run, 'run.json'), 'utf8'));
  expect(manifest).toMatchObject({ kind: 'dkplm', settings: { lr: 5e-5, maxLength: 16, batchSize: 32 } });
  const graph = scratchFile('graph.spo', 'good\tone\tsix\n');
  const parameters = `${start(run)} kg_file=${graph}`;
  const tuned = await easyNlp({
    ...SHARED,
    ...training,
    tables: `${train},${dev}`,
    checkpoint_dir: scratchFolder(),
    user_defined_parameters: parameters,
  });
  expect([tuned.steps, tuned.counts.train.withKnowledge]).toEqual([2, 17]);
});

it('writes values as Python does', () => {
  const probability = 1 / (1 + Math.exp(2));
  expect([probability, -1, 1e-5, 1e-4, 0].map(pythonFloat32).join()).toBe('0.11920292,-1.0,1e-05,0.0001,0.0');
  expect([Math.fround(probability), 1e16].map(pythonFloat).join()).toBe('0.11920291930437088,1e+16');
  expect(['a\\', "it's", `'"`].map(pythonString)).toEqual(["'a\\\\'", `"it's"`, `'\\'"'`]);
});

it.each([
  [{ tables: tableOf([...rows, [2, 0, 0, 'one', 'two']]) }, /:34: the label "2" is unknown/],
  [{ tables: tableOf([...rows, [1, 0, 0, 'one']]) }, /:34: expected 5 tab-separated fields, found 4/],
  [{ first_sequence: 'sent3' }, /column "sent3"/],
  [{ second_sequence: undefined }, /reads pairs/],
  [{ input_schema: 'label:text:1' }, /"label:text:1"/],
  [{ user_defined_parameters: 'app_parameters=x' }, /parameter "app_parameters"/],
  [{ mode: 'predict', outputs: dev, output_schema: 'predictions' }, /^--outputs .* is an input/],
  [{ mode: 'train', user_defined_parameters: `pretrain_model_name_or_path=${encoder}` }, /another --checkpoint_dir/],
])('names what is wrong with call %#', async (change, message) => {
  await expect(easyNlp({ ...SHARED, mode: 'evaluate', ...change })).rejects.toThrow(message);
});
