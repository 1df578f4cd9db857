/** Words in a slot: two of the hash, and the value. */
const SLOT = 3;
const MAX_LOAD = 0.7;

function hash(key: string, multiplier: number): number {
  let mixed = key.length;
  for (let at = 0; at < key.length; at++) {
    mixed = Math.imul(mixed ^ key.charCodeAt(at), multiplier);
    mixed ^= mixed >>> 15;
  }
  return mixed;
}

/**
 * From strings to positive whole numbers, keeping only a 64-bit hash of each string. A `Map` of Wikipedia's titles
 * would take five times the memory. Among ten million keys, the chance that two collide is 3 in a million.
 */
export class HashIndex {
  size = 0;
  private slots = new Int32Array(SLOT * 1024);

  /** 0 for an unknown key. */
  get(key: string): number {
    return this.slots[this.find(hash(key, 0x9e3779b1), hash(key, 0x85ebca6b)) + 2];
  }

  set(key: string, value: number): void {
    if (this.size >= (MAX_LOAD * this.slots.length) / SLOT) this.grow();
    this.size += +this.put(hash(key, 0x9e3779b1), hash(key, 0x85ebca6b), value);
  }

  /** Whether the key is new. */
  private put(first: number, second: number, value: number): boolean {
    const at = this.find(first, second);
    const isNew = this.slots[at + 2] === 0;
    [this.slots[at], this.slots[at + 1], this.slots[at + 2]] = [first, second, value];
    return isNew;
  }

  private find(first: number, second: number): number {
    const { slots } = this;
    const mask = slots.length / SLOT - 1;
    for (let probe = first; ; probe++) {
      const at = SLOT * (probe & mask);
      if (slots[at + 2] === 0 || (slots[at] === first && slots[at + 1] === second)) return at;
    }
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += SLOT) if (old[at + 2] > 0) this.put(old[at], old[at + 1], old[at + 2]);
  }
}
