import { mapFeeds, type Feeds } from './host-tensor';

/** A shape holds its graph, of a megabyte or so, and no values. */
const MAX_SHAPES = 64;

export function signatureOf(feeds: Feeds): string {
  let signature = '';
  mapFeeds(feeds, ({ shape }, path) => (signature += `${path}[${shape.join()}]`));
  return signature;
}

/** What has been compiled for the shapes used most recently. */
export class ShapeCache<Compiled extends object> {
  /** Least recently used first. */
  private readonly entries = new Map<string, Compiled>();

  constructor(
    private readonly release?: (compiled: Compiled) => Promise<unknown>,
    private readonly capacity = MAX_SHAPES,
  ) {}

  async get(signature: string, compile: () => Promise<Compiled>): Promise<Compiled> {
    let compiled = this.entries.get(signature);
    this.entries.delete(signature);
    if (!compiled) {
      await this.shrinkTo(this.capacity - 1);
      compiled = await compile();
    }
    this.entries.set(signature, compiled);
    return compiled;
  }

  /** It can be used again afterwards. */
  dispose(): Promise<void> {
    return this.shrinkTo(0);
  }

  private async shrinkTo(size: number): Promise<void> {
    for (const [signature, compiled] of this.entries) {
      if (this.entries.size <= size) break;
      this.entries.delete(signature);
      await this.release?.(compiled);
    }
  }
}
