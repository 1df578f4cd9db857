// node tools/docs/stand-in-hub.mjs FOLDER: a Hugging Face cache with one tiny encoder under each name that the manual
// uses, so that its examples run in seconds and offline.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import keplm from '../../dist/workflows.js';

const MODELS = [
  'sentence-transformers/all-MiniLM-L6-v2',
  'sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2',
  'google-bert/bert-base-cased',
];
const COMMIT = '0'.repeat(40);
const ASCII = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at));
const HAN = Array.from({ length: 2000 }, (_, at) => String.fromCodePoint(0x4e00 + 10 * at));

const cache = resolve(process.argv[2]);
const [corpus, untrained, run] = ['corpus.txt', 'untrained', 'run'].map((name) => join(cache, name));
mkdirSync(cache, { recursive: true });
const lines = ['The capital of France is Paris .', ASCII.map((sign) => `${sign} a${sign}`).join(' '), HAN.join('')];
writeFileSync(corpus, `${lines.join('\n')}\n`.repeat(20));
await keplm.initEncoder({ corpus, out: untrained, layers: 2, hidden: 32 });
// It gives the encoder a masked-LM head.
const { encoder } = await keplm.pretrain({ method: 'mlm', encoder: untrained, corpus, out: run, steps: 1, threads: 1 });

for (const name of MODELS) {
  const root = join(cache, `models--${name.replace('/', '--')}`);
  cpSync(encoder, join(root, 'snapshots', COMMIT), { recursive: true });
  mkdirSync(join(root, 'refs'));
  writeFileSync(join(root, 'refs', 'main'), COMMIT);
}
