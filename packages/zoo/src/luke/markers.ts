// LUKE marks a task's mentions with two tokens of its own.
import { wholeToken, type Tokenizer } from 'keplm/encoder';

/** Each marker, and the sign whose vector it starts with. */
const MARKERS = [
  ['<ent>', '@'],
  ['<ent2>', '#'],
];

export function markerIdsOf(tokenizer: Tokenizer): number[] | undefined {
  const ids = MARKERS.map(([marker]) => tokenizer.idOf(marker));
  return ids.every((id) => id !== undefined) ? ids : undefined;
}

export interface NewMarker {
  token: string;
  id: number;
  /** The token to copy. */
  like: number;
}

/** Those that the tokenizer lacks. They follow its last token. */
export const missingMarkers = (tokenizer: Tokenizer): NewMarker[] =>
  MARKERS.filter(([token]) => tokenizer.idOf(token) === undefined).map(([token, sign], at) => ({
    token,
    id: tokenizer.size + at,
    like: tokenizer.idOf(sign) ?? tokenizer.maskId ?? 0,
  }));

/** The tokenizer's files with the markers added. A byte-level one becomes a `LukeTokenizer`, which reads no other kind. */
export function lukeTokenizerFiles({ files }: Tokenizer, markers: readonly NewMarker[]): Record<string, string> {
  const definition = JSON.parse(files['tokenizer.json']);
  // Either would be read in place of entity_vocab.json.
  const { entity_vocab, entity_vocab_file, ...options } = JSON.parse(files['tokenizer_config.json'] ?? '{}');
  for (const { token, id } of markers) {
    const added = wholeToken(id, token, true);
    (definition.added_tokens ??= []).push(added);
    if (options.added_tokens_decoder) options.added_tokens_decoder[id] = { ...added, id: undefined };
  }
  const written: Record<string, string> = { ...files, 'tokenizer.json': JSON.stringify(definition) };
  if (definition.pre_tokenizer?.type === 'ByteLevel') {
    const { vocab, merges } = definition.model as { vocab: object; merges: (string | string[])[] };
    options.tokenizer_class = 'LukeTokenizer';
    written['vocab.json'] = JSON.stringify(vocab);
    written['merges.txt'] = ['#version: 0.2', ...merges.map((pair) => [pair].flat().join(' ')), ''].join('\n');
  } else if (definition.model.type === 'WordPiece') options.tokenizer_class ??= 'BertTokenizer';
  return { ...written, 'tokenizer_config.json': JSON.stringify(options, null, 2) };
}
