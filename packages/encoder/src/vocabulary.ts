import { execFile } from 'node:child_process';
import { createWriteStream } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { packagePath } from 'keplm/core';
import { Tokenizer } from './tokenizer';

const SPECIAL = {
  pad_token: '[PAD]',
  unk_token: '[UNK]',
  cls_token: '[CLS]',
  sep_token: '[SEP]',
  mask_token: '[MASK]',
};
const SPECIAL_TOKENS = Object.values(SPECIAL);
/** RoBERTa's, and LUKE's two markers. */
const BYTE_LEVEL_SPECIALS = ['<s>', '<pad>', '</s>', '<unk>', '<mask>', '<ent>', '<ent2>'];
/** Longer pieces are nearly all whole words, and get no second entry for use inside a word. */
const LONGEST_INNER_PIECE = 4;

/** The fields of `tokenizer_config.json` that a bare vocabulary leaves open, with transformers' defaults. */
const textStages = ({
  do_lower_case: lowercase = true,
  strip_accents = null,
  tokenize_chinese_chars: handle_chinese_chars = true,
}: Record<string, unknown> = {}): object => ({
  normalizer: { type: 'BertNormalizer', clean_text: true, handle_chinese_chars, strip_accents, lowercase },
  pre_tokenizer: { type: 'BertPreTokenizer' },
});

/** An entry of `added_tokens` in a `tokenizer.json`. RoBERTa's mask takes the space before it. */
export const wholeToken = (id: number, content: string, special: boolean): object => ({
  id,
  content,
  single_word: false,
  lstrip: content === '<mask>',
  rstrip: false,
  normalized: !special,
  special,
});

/** The `tokenizer.json` of RoBERTa's `vocab.json` and `merges.txt`. `options` is its `tokenizer_config.json`. */
export function byteLevelDefinition(
  pieces: Record<string, number>,
  merges: string[],
  { add_prefix_space = false, added_tokens_decoder: listed }: Record<string, unknown>,
  added: Record<string, number>,
): string {
  const more = Object.entries(listed ?? {}).map(([id, { content }]) => [content, Number(id)]);
  const whole: Record<string, number> = { ...added, ...Object.fromEntries(more) };
  const vocab = { ...pieces, ...whole };
  const wholeTokens = [...new Set([...BYTE_LEVEL_SPECIALS, ...Object.keys(whole)])].filter((token) => token in vocab);
  const spaces = { add_prefix_space, trim_offsets: true };
  return JSON.stringify({
    version: '1.0',
    added_tokens: wholeTokens.map((token) => wholeToken(vocab[token], token, BYTE_LEVEL_SPECIALS.includes(token))),
    pre_tokenizer: { type: 'ByteLevel', ...spaces },
    post_processor: { type: 'RobertaProcessing', sep: ['</s>', vocab['</s>']], cls: ['<s>', vocab['<s>']], ...spaces },
    decoder: { type: 'ByteLevel', ...spaces },
    model: { type: 'BPE', vocab, merges },
  });
}

/** The `tokenizer.json` of a BERT vocabulary. A piece's id is its index, and `added` gives further whole tokens theirs. */
export function wordPieceDefinition(
  pieces: readonly string[],
  options?: Record<string, unknown>,
  added: Record<string, number> = {},
): string {
  const vocab = { ...Object.fromEntries(pieces.map((piece, id) => [piece, id])), ...added };
  const wholeTokens = [...new Set([...SPECIAL_TOKENS, ...Object.keys(added)])].filter((token) => token in vocab);
  return JSON.stringify({
    version: '1.0',
    added_tokens: wholeTokens.map((content) => wholeToken(vocab[content], content, SPECIAL_TOKENS.includes(content))),
    ...textStages(options),
    post_processor: { type: 'BertProcessing', sep: ['[SEP]', vocab['[SEP]']], cls: ['[CLS]', vocab['[CLS]']] },
    decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
    model: {
      type: 'WordPiece',
      unk_token: '[UNK]',
      continuing_subword_prefix: '##',
      max_input_chars_per_word: 100,
      vocab,
    },
  });
}

/** An uncased BERT tokenizer: the special tokens, then these pieces. */
export function wordPieceTokenizer(pieces: readonly string[]): Tokenizer {
  return new Tokenizer({
    'tokenizer.json': wordPieceDefinition([...new Set([...SPECIAL_TOKENS, ...pieces])]),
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
  const learner = JSON.stringify({ version: '1.0', ...textStages(), model: { type: 'BPE', vocab: {}, merges: [] } });
  // The library trains from files only.
  const folder = await mkdtemp(join(tmpdir(), 'keplm-vocabulary-'));
  let learned: [piece: string, id: number][];
  try {
    const [file, out] = ['texts.txt', 'pieces.json'].map((name) => join(folder, name));
    await pipeline(async function* () {
      for await (const text of texts) yield `${text}\n`;
    }, createWriteStream(file));
    await promisify(execFile)(process.execPath, [packagePath('dist', 'vocabulary.worker.js'), learner, file, out]);
    learned = JSON.parse(await readFile(out, 'utf8'));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
  // Characters come first, then merges from the most frequent down.
  learned.sort(([, a], [, b]) => a - b);
  const pieces = learned.flatMap(([piece]) => (piece.length > LONGEST_INNER_PIECE ? [piece] : [piece, `##${piece}`]));
  const characters = learned.filter(([piece]) => [...piece].length === 1).length;
  return wordPieceTokenizer(pieces.slice(0, Math.max(2 * characters, size - SPECIAL_TOKENS.length)));
}
