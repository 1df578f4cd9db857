import { ownItems } from 'keplm/core';
import {
  Packer,
  pooledBatch,
  type BatchShape,
  type Pooling,
  type PooledBatch,
  type TextInput,
  type Tokenizer,
  type Tokens,
} from 'keplm/encoder';
import { hostTensor, type HostTensor } from 'keplm/engine';
import { MOST_RELATION_TOKENS } from './settings';

/** A text to encode. It yields its own vector, then one for each directed relation that is asked of it. */
interface Sequence {
  text: TextInput;
  asked: number[];
}

/** One of those vectors: 0 is the text's own. */
export interface VectorRef {
  sequence: number;
  vector: number;
}

export interface TextPass extends PooledBatch {
  /** Each [rows, length]: the directed relation that a token stands for, and 1 where it stands for any. */
  relationTokens?: { ids: HostTensor<Int32Array>; present: HostTensor<Float32Array> };
}

const keyOf = (text: TextInput): string => JSON.stringify(text);

/** What has to be encoded, each distinct text once. */
export class TextsToEncode {
  readonly sequences: Sequence[] = [];
  private readonly copies = new Map<string, number[]>();

  add(text: TextInput): VectorRef {
    return { sequence: this.copiesOf(text)[0], vector: 0 };
  }

  /** The vector of a text under a relation. It costs one more token, unless the text has its most already. */
  ask(text: string, relation: number): VectorRef {
    const copies = this.copiesOf(text);
    for (const sequence of copies) {
      const at = this.sequences[sequence].asked.indexOf(relation);
      if (at >= 0) return { sequence, vector: at + 1 };
    }
    if (this.sequences[copies.at(-1)!].asked.length === MOST_RELATION_TOKENS) copies.push(this.start(text));
    const sequence = copies.at(-1)!;
    return { sequence, vector: this.sequences[sequence].asked.push(relation) };
  }

  private copiesOf(text: TextInput): number[] {
    const key = keyOf(text);
    if (!this.copies.has(key)) this.copies.set(key, [this.start(text)]);
    return this.copies.get(key)!;
  }

  private start(text: TextInput): number {
    return this.sequences.push({ text, asked: [] }) - 1;
  }
}

/** Tokenises each text once, however many ways of filling a step are tried. */
export class TokenCache {
  private readonly known = new Map<string, Tokens>();

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly maxLength: number,
  ) {}

  async get(texts: readonly TextInput[]): Promise<Tokens[]> {
    const keys = texts.map(keyOf);
    const missing = texts.filter((_, at) => !this.known.has(keys[at]));
    if (missing.length > 0)
      (await this.tokenizer.encode(missing, this.maxLength)).forEach((tokens, at) =>
        this.known.set(keyOf(missing[at]), tokens),
      );
    return keys.map((key) => this.known.get(key)!);
  }
}

/** One pass through the encoder. Its vectors are its texts' own, then those of their relation tokens. */
export class PackedPass {
  readonly packer: Packer;
  readonly members: number[] = [];
  vectors = 0;

  constructor(shape: BatchShape) {
    this.packer = new Packer(shape);
  }
}

/** Texts laid into passes of one shape. Their vectors are numbered through all the passes, with no gaps. */
export class Packing {
  readonly passes: PackedPass[] = [];
  readonly vectors: number = 0;
  private readonly ownSlots: number[] = [];
  private readonly askedSlots: number[] = [];

  /** `slots` is the most vectors of a pass. */
  constructor(
    private readonly sequences: Sequence[],
    private readonly tokens: Tokens[],
    private readonly shape: BatchShape,
    private readonly slots: number,
  ) {
    // A relation token starts as a copy of the text's first token.
    const padded = tokens.map((text, at) => ({
      ...text,
      ids: [...text.ids, ...sequences[at].asked.map(() => text.ids[0])],
    }));
    for (const at of [...padded.keys()].sort((a, b) => padded[b].ids.length - padded[a].ids.length)) {
      const vectors = 1 + sequences[at].asked.length;
      let pass = this.passes.find((open) => open.vectors + vectors <= slots && open.packer.add(padded[at]));
      if (!pass) {
        this.passes.push((pass = new PackedPass(shape)));
        pass.packer.add(padded[at]);
      }
      pass.members.push(at);
      pass.vectors += vectors;
    }
    for (const { members } of this.passes) {
      for (const member of members) this.ownSlots[member] = this.vectors++;
      for (const member of members) {
        this.askedSlots[member] = this.vectors;
        this.vectors += sequences[member].asked.length;
      }
    }
  }

  static async of({ sequences }: TextsToEncode, cache: TokenCache, shape: BatchShape, slots: number): Promise<Packing> {
    return new Packing(sequences, await cache.get(sequences.map(({ text }) => text)), shape, slots);
  }

  /**
   * This rank's share of the texts, packed anew into the fewest passes and rows, with the number that each of its
   * vectors has here. A rank with no share has one empty pass.
   */
  ownPart(): { part: Packing; places: Int32Array } {
    const { shape, sequences, tokens, slots } = this;
    const sizes = sequences.map(({ asked }, at) => tokens[at].ids.length + asked.length);
    const own = ownItems([...sequences.keys()], sizes);
    const [ownSequences, ownTokens] = [own.map((at) => sequences[at]), own.map((at) => tokens[at])];
    const pack = (rows: number): Packing => new Packing(ownSequences, ownTokens, { ...shape, rows }, slots);
    const fewest = pack(shape.rows).passes.length || 1;
    let rows = Math.ceil(own.reduce((sum, at) => sum + sizes[at], 0) / shape.length / fewest) || 1;
    let part = pack(rows);
    while (part.passes.length > fewest) part = pack(++rows);
    if (own.length === 0) part.passes.push(new PackedPass(part.shape));

    const places = new Int32Array(part.vectors);
    own.forEach((sequence, at) => {
      for (let vector = 0; vector <= sequences[sequence].asked.length; vector++)
        places[part.slotOf({ sequence: at, vector })] = this.slotOf({ sequence, vector });
    });
    return { part, places };
  }

  slotOf({ sequence, vector }: VectorRef): number {
    return vector === 0 ? this.ownSlots[sequence] : this.askedSlots[sequence] + vector - 1;
  }

  /** The number of a pass's first vector. */
  firstSlotOf({ members }: PackedPass): number {
    return this.ownSlots[members[0]] ?? 0;
  }

  feeds(pass: PackedPass, pooling: Pooling, withRelationTokens: boolean): TextPass {
    const batch = pooledBatch(pass.packer, pooling, this.slots);
    return withRelationTokens ? { ...batch, relationTokens: this.placeRelationTokens(pass, batch) } : batch;
  }

  /**
   * A relation token sees its text, and nothing sees it. So the text's own vector is the same whatever is asked of it,
   * and one pass serves it as a candidate and as the anchor of several queries. A query's vector is the text's own
   * plus the token's state.
   */
  private placeRelationTokens(pass: PackedPass, { inputs, shares }: PooledBatch): TextPass['relationTokens'] {
    const { rows, length: width } = pass.packer.shape;
    const tokens = rows * width;
    const ids = hostTensor(new Int32Array(tokens), [rows, width]);
    const present = hostTensor(new Float32Array(tokens), [rows, width]);
    const sharesOf = (slot: number): Float32Array => shares!.data.subarray(slot * tokens, (slot + 1) * tokens);
    pass.packer.spans.forEach(({ start, length }, slot) => {
      const { asked } = this.sequences[pass.members[slot]];
      const [textEnd, end] = [start + length - asked.length, start + length];
      const own = sharesOf(slot)
        .fill(0)
        .fill(1 / (textEnd - start), start, textEnd);
      const cell = (from: number, to: number): number => from * width + (start % width) + to - start;
      for (let from = start; from < end; from++) inputs.mask.data.fill(0, cell(from, textEnd), cell(from, end));
      asked.forEach((relation, at) => {
        const position = textEnd + at;
        [ids.data[position], present.data[position], inputs.positionIds.data[position]] = [relation, 1, 0];
        inputs.mask.data[cell(position, position)] = 1;
        const query = sharesOf(this.askedSlots[pass.members[slot]] + at - this.firstSlotOf(pass));
        query.set(own);
        query[position] = 1;
      });
    });
    return { ids, present };
  }
}
