export type RandomState = [number, number, number, number];

/** The seeded random source (the sfc32 generator). Its whole state is four integers, so a checkpoint can hold it. */
export class Random {
  private readonly words = new Int32Array(4);

  /** Different `stream` numbers give unrelated sequences from one seed, such as one for each epoch. */
  constructor(seed: number, stream = 0) {
    this.words.set([seed, Math.floor(seed / 2 ** 32) ^ 0x9e3779b9, stream, 1]);
    // Nearby seeds start in nearby states; the first outputs would show it.
    for (let i = 0; i < 20; i++) this.uint32();
  }

  get state(): RandomState {
    return [...this.words] as RandomState;
  }

  set state(state: RandomState) {
    this.words.set(state);
  }

  uint32(): number {
    const { words } = this;
    const b = words[1];
    const c = words[2];
    const result = (words[0] + b + words[3]++) | 0;
    words[0] = b ^ (b >>> 9);
    words[1] = c + (c << 3);
    words[2] = ((c << 21) | (c >>> 11)) + result;
    return result >>> 0;
  }

  /** Uniform in [0, 1). */
  next(): number {
    return this.uint32() / 2 ** 32;
  }

  /** Uniform over 0 .. bound - 1. */
  below(bound: number): number {
    return Math.floor(this.next() * bound);
  }

  /** Standard normal. */
  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
  }

  /** Shuffles in place. */
  shuffle<Items extends { length: number; [index: number]: unknown }>(items: Items): Items {
    for (let last = items.length - 1; last > 0; last--) {
      const other = this.below(last + 1);
      const moved = items[last];
      items[last] = items[other];
      items[other] = moved;
    }
    return items;
  }

  /** 0 .. length - 1 in random order. */
  permutation(length: number): Int32Array {
    return this.shuffle(range(length));
  }
}

/** 0 .. length - 1. */
export function range(length: number): Int32Array {
  const values = new Int32Array(length);
  for (let i = 0; i < length; i++) values[i] = i;
  return values;
}
