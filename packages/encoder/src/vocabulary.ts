import { createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import * as tokenizers from 'tokenizers';
import { Tokenizer } from './tokenizer';

const SPECIAL = {
  pad_token: '[PAD]',
  unk_token: '[UNK]',
  cls_token: '[CLS]',
  sep_token: '[SEP]',
  mask_token: '[MASK]',
};
const SPECIAL_TOKENS = Object.values(SPECIAL);
/** Longer pieces are nearly all whole words, and get no second entry for use inside a word. */
const LONGEST_INNER_PIECE = 4;

const TEXT_STAGES = {
  normalizer: {
    type: 'BertNormalizer',
    clean_text: true,
    handle_chinese_chars: true,
    strip_accents: null,
    lowercase: true,
  },
  pre_tokenizer: { type: 'BertPreTokenizer' },
};

/** An uncased BERT tokenizer: the special tokens, then these pieces. */
export function wordPieceTokenizer(pieces: readonly string[]): Tokenizer {
  const vocab = Object.fromEntries([...new Set([...SPECIAL_TOKENS, ...pieces])].map((piece, id) => [piece, id]));
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  return new Tokenizer({
    'tokenizer.json': JSON.stringify({
      version: '1.0',
      added_tokens: SPECIAL_TOKENS.map((content, id) => ({ id, content, ...flags })),
      ...TEXT_STAGES,
      post_processor: { type: 'BertProcessing', sep: ['[SEP]', vocab['[SEP]']], cls: ['[CLS]', vocab['[CLS]']] },
      decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
      model: {
        type: 'WordPiece',
        unk_token: '[UNK]',
        continuing_subword_prefix: '##',
        max_input_chars_per_word: 100,
        vocab,
      },
    }),
    'tokenizer_config.json': JSON.stringify({ tokenizer_class: 'BertTokenizer', do_lower_case: true, ...SPECIAL }),
  });
}

/**
 * Learns a vocabulary of at most `size` entries, or of every character if those are more. The pieces come from
 * byte-pair merges, since the library's WordPiece trainer gives another vocabulary on each run.
 */
export async function trainTokenizer(
  texts: Iterable<string> | AsyncIterable<string>,
  size: number,
): Promise<Tokenizer> {
  const learner = tokenizers.Tokenizer.fromString(
    JSON.stringify({ version: '1.0', ...TEXT_STAGES, model: { type: 'BPE', vocab: {}, merges: [] } }),
  );
  // The library trains from files only.
  const folder = await mkdtemp(join(tmpdir(), 'keplm-vocabulary-'));
  try {
    const file = join(folder, 'texts.txt');
    await pipeline(async function* () {
      for await (const text of texts) yield `${text}\n`;
    }, createWriteStream(file));
    learner.train([file]);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
  // Characters come first, then merges from the most frequent down.
  const learned = Object.entries(learner.getVocab()).sort(([, a], [, b]) => a - b);
  const pieces = learned.flatMap(([piece]) => (piece.length > LONGEST_INNER_PIECE ? [piece] : [piece, `##${piece}`]));
  const characters = learned.filter(([piece]) => [...piece].length === 1).length;
  return wordPieceTokenizer(pieces.slice(0, Math.max(2 * characters, size - SPECIAL_TOKENS.length)));
}
