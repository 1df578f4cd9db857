/** Reading such values quietly would save or score a model that is many steps old. */
export const stillOnDevice = (what: string): Error =>
  new Error(`${what} is on a device. Use device.update() to train there, and await device.sync() before reading it`);

/** Values in ordinary memory, of which a device with a memory of its own may keep a copy. */
export class Mirrored {
  /** Rises whenever the values may have changed. A copy made at an earlier version is out of date. */
  version = 0;
  private behind = false;

  constructor(
    readonly name: string,
    private readonly array: Float32Array,
    readonly shape: number[],
  ) {}

  /** Whether only a device has the present values. */
  get isBehind(): boolean {
    return this.behind;
  }

  forReading(): Float32Array {
    if (this.behind) throw stillOnDevice(`"${this.name}"`);
    return this.array;
  }

  forWriting(): Float32Array {
    const array = this.forReading();
    this.version++;
    return array;
  }

  /** A device has computed newer values. */
  fallBehind(): void {
    this.behind = true;
    this.version++;
  }

  catchUp(values: ArrayLike<number>): void {
    this.array.set(values);
    this.behind = false;
  }
}
