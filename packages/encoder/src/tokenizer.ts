import { Tokenizer as Backend, type Encoding } from 'tokenizers';

/** One text or a pair of texts, with the model's special tokens around it. */
export interface Tokens {
  ids: number[];
  /** Absent where every token is in the first segment. */
  segmentIds?: number[];
  /** The number of the word that each token is part of, or null for those put around the text. */
  words?: (number | null)[];
}

export interface AlignedTokens extends Tokens {
  words: (number | null)[];
  /** Where each token lies in the text, as `slice` takes it. Those put around the text have [0, 0]. */
  offsets: [start: number, end: number][];
}

/** The library counts code points, and JavaScript counts two for a character outside the basic plane. */
function stringOffsets(text: string, offsets: number[][]): AlignedTokens['offsets'] {
  const starts = [0];
  for (const character of text) starts.push(starts.at(-1)! + character.length);
  return offsets.map(([start, end]) => [starts[start], starts[end]]);
}

export type TextInput = string | [first: string, second: string];

/** The text of `tokenizer.json` and of the files that go with it, by name. They are saved as they were read. */
export type TokenizerFiles = { 'tokenizer.json': string } & Record<string, string>;

/** No tokenizer makes a token of more, so the rest of a huge text need not be looked at. */
const MAX_CHARACTERS_PER_TOKEN = 100;

const cutText = (text: string, maxLength: number): string => text.slice(0, MAX_CHARACTERS_PER_TOKEN * maxLength);

/** A Hugging Face tokenizer. */
export class Tokenizer {
  readonly size: number;
  readonly specialIds: ReadonlySet<number>;
  /** Absent where the vocabulary has no mask token. */
  readonly maskId?: number;
  /** By maximum length: truncation is a backend's state, and calls may overlap. */
  private readonly backends = new Map<number, Backend>();
  private readonly first: Backend;

  constructor(readonly files: TokenizerFiles) {
    this.first = Backend.fromString(files['tokenizer.json']);
    this.size = this.first.getVocabSize(true);
    const added: { id: number; content: string; special: boolean }[] =
      JSON.parse(files['tokenizer.json']).added_tokens ?? [];
    this.specialIds = new Set(added.filter(({ special }) => special).map(({ id }) => id));
    this.maskId = added.find(({ content }) => content === '[MASK]' || content === '<mask>')?.id;
  }

  tokenOf(id: number): string {
    return this.first.idToToken(id) ?? '';
  }

  idOf(token: string): number | undefined {
    return this.first.tokenToId(token) ?? undefined;
  }

  /** Cuts each input to `maxLength` tokens, special ones included. */
  async encode(inputs: readonly TextInput[], maxLength: number): Promise<Tokens[]> {
    return (await this.encodings(inputs, maxLength)).map((encoding, at) => ({
      ids: encoding.getIds(),
      segmentIds: typeof inputs[at] === 'string' ? undefined : encoding.getTypeIds(),
    }));
  }

  /** `encode`, with each token's word and its place in the text. */
  async align(texts: readonly string[], maxLength: number): Promise<AlignedTokens[]> {
    return (await this.encodings(texts, maxLength)).map((encoding, at) => ({
      ids: encoding.getIds(),
      words: encoding.getWordIds().map((word) => word ?? null),
      offsets: stringOffsets(cutText(texts[at], maxLength), encoding.getOffsets()),
    }));
  }

  private encodings(inputs: readonly TextInput[], maxLength: number): Promise<Encoding[]> {
    const cut = (text: string): string => cutText(text, maxLength);
    const backend = this.backendFor(maxLength);
    // The library's batch call takes no pairs.
    return inputs.every((input) => typeof input === 'string')
      ? backend.encodeBatch(inputs.map(cut))
      : Promise.all(inputs.map((input) => backend.encode(...([input].flat().map(cut) as [string, string?]))));
  }

  private backendFor(maxLength: number): Backend {
    let backend = this.backends.get(maxLength);
    if (!backend) {
      backend = this.backends.size === 0 ? this.first : Backend.fromString(this.files['tokenizer.json']);
      // A file may come with padding and a length of its own.
      backend.disablePadding();
      backend.setTruncation(maxLength);
      this.backends.set(maxLength, backend);
    }
    return backend;
  }
}
