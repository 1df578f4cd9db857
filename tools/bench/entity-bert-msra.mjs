// Makes the inputs of the comparison in docs/entity-bert.md: node tools/bench/entity-bert-msra.mjs DATA OUT
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Bert, Encoder, loadEncoder, saveEncoder, Tokenizer } from '../../dist/encoder.js';

const LAYERS = 3;
/** Special tokens, pieces with a Chinese character, and single letters, digits and marks. No data is looked at. */
const KEPT_PIECE = /^<.+>$|\p{sc=Han}|^▁?[ -~·\u2000-\u206f\u3000-\u303f]?$/u;

/** The first layers of an encoder with a Unigram vocabulary, and only its pieces for Chinese. */
function shrink({ bert: whole, tokenizer: { files } }) {
  const definition = JSON.parse(files['tokenizer.json']);
  const { vocab } = definition.model;
  const kept = [...vocab.keys()].filter((id) => KEPT_PIECE.test(vocab[id][0]));
  definition.model.vocab = kept.map((id) => vocab[id]);
  for (const token of definition.added_tokens) token.id = kept.indexOf(token.id);
  const bert = new Bert({ ...whole.config, num_hidden_layers: LAYERS, vocab_size: kept.length });
  const values = new Map(whole.parameters.map(({ name, data }) => [name, data]));
  for (const { name, data } of bert.parameters.filter((each) => each !== bert.words)) data.set(values.get(name));
  const { width } = bert.words;
  kept.forEach((id, row) => bert.words.data.set(whole.words.data.subarray(id * width, (id + 1) * width), row * width));
  return new Encoder(bert, new Tokenizer({ ...files, 'tokenizer.json': JSON.stringify(definition) }));
}

const [data, out] = process.argv.slice(2);
const linesOf = (split) =>
  gunzipSync(readFileSync(join(data, 'msra_ner', `${split}.tsv.gz`)))
    .toString()
    .trim()
    .split('\n');
const textOf = (row) => row.split('\t')[0].replaceAll(' ', '');
const [header, ...rows] = linesOf('dev');
const testTexts = new Set(linesOf('test').map(textOf));
const unseen = rows.filter((row) => !testTexts.has(textOf(row)));

mkdirSync(out, { recursive: true });
writeFileSync(join(out, 'train.tsv'), [header, ...unseen, ''].join('\n'));
writeFileSync(join(out, 'text.txt'), [...unseen.map(textOf), ''].join('\n'));
const encoder = shrink(await loadEncoder('sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2'));
await saveEncoder(encoder, join(out, 'small'));
console.log(`${unseen.length} of ${rows.length} sentences; ${encoder.tokenizer.size} pieces.`);
