// Reads the part of Python's pickle format that torch.save writes. A pickle is a program that names functions to call.
// Here a name can only pick one of the caller's own values, so nothing in the file is ever executed.

export interface PickleRules {
  /** What a dotted Python name stands for. It throws for a name that it does not know. */
  resolve(name: string): unknown;
  /** What a reference to data outside the pickle stands for. */
  persistent(id: unknown[]): unknown;
}

/** Tuples and lists become arrays, and dictionaries maps. Throws where the bytes are no such pickle. */
export function readPickle(bytes: Buffer, start: number, rules: PickleRules): { value: unknown; end: number } {
  let at = start;
  const stack: unknown[] = [];
  const marks: number[] = [];
  const memo = new Map<number, unknown>();

  const take = (length: number): Buffer => {
    if (length < 0 || at + length > bytes.length) throw new RangeError('The pickle ends early');
    return bytes.subarray(at, (at += length));
  };
  const count = (length: number): number => take(length).readUIntLE(0, length);
  const line = (): string =>
    take(bytes.indexOf('\n', at) + 1 - at)
      .toString()
      .trimEnd();
  const last = (length: number): unknown[] => stack.splice(stack.length - length);
  const marked = (): unknown[] => stack.splice(marks.pop()!);
  const append = (items: unknown[]): void => items.forEach((item) => (stack.at(-1) as unknown[]).push(item));
  const setItems = (items: unknown[]): void => {
    for (let key = 0; key < items.length; key += 2)
      (stack.at(-1) as Map<unknown, unknown>).set(items[key], items[key + 1]);
  };

  const pushing: Record<string, () => unknown> = {
    N: () => null,
    '\x88': () => true,
    '\x89': () => false,
    K: () => count(1),
    M: () => count(2),
    J: () => take(4).readInt32LE(),
    '\x8a': () => take(count(1)).reduceRight((sum, byte) => 256 * sum + byte, 0),
    G: () => take(8).readDoubleBE(),
    X: () => take(count(4)).toString(),
    T: () => take(count(4)).toString(),
    U: () => take(count(1)).toString(),
    '\x8c': () => take(count(1)).toString(),
    '}': () => new Map(),
    ']': () => [],
    ')': () => [],
    t: marked,
    '\x85': () => last(1),
    '\x86': () => last(2),
    '\x87': () => last(3),
    h: () => memo.get(count(1)),
    j: () => memo.get(count(4)),
    c: () => rules.resolve(`${line()}.${line()}`),
    '\x93': () => rules.resolve(last(2).join('.')),
    Q: () => rules.persistent(stack.pop() as unknown[]),
    R: () => {
      const [build, args] = last(2) as [(...args: unknown[]) => unknown, unknown[]];
      return build(...args);
    },
  };
  const others: Record<string, () => unknown> = {
    '\x80': () => take(1), // The protocol's version.
    '\x95': () => take(8), // A frame's length.
    '(': () => marks.push(stack.length),
    q: () => memo.set(count(1), stack.at(-1)),
    r: () => memo.set(count(4), stack.at(-1)),
    '\x94': () => memo.set(memo.size, stack.at(-1)),
    a: () => append(last(1)),
    e: () => append(marked()),
    s: () => setItems(last(2)),
    u: () => setItems(marked()),
    b: () => stack.pop(), // An object's attributes: a state dictionary keeps only version numbers there.
  };
  for (;;) {
    const code = String.fromCharCode(count(1));
    if (code === '.') return { value: stack.pop(), end: at };
    if (code in pushing) stack.push(pushing[code]());
    else if (code in others) others[code]();
    else throw new SyntaxError(`Unknown pickle instruction at byte ${at - 1}`);
  }
}
