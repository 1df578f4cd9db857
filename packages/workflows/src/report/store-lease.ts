import type { GraphStore } from 'keplm/core';
import { isAddress } from '../neo4j/address';
import { openStore } from '../open-store';

/** Long enough to span the requests of one view, and well within the time that another command waits for a store. */
const IDLE_MS = 500;

/** Has a store open only while it is being read. LevelDB admits one process, and the explorer must not shut others out. */
export class StoreLease {
  private opened?: Promise<GraphStore>;
  private closing: Promise<unknown> = Promise.resolve();
  private users = 0;
  private idle?: NodeJS.Timeout;

  constructor(private readonly address: string) {}

  async use<Result>(read: (store: GraphStore) => Promise<Result>): Promise<Result> {
    clearTimeout(this.idle);
    this.users++;
    try {
      this.opened ??= this.closing
        .then(() => openStore(this.address, {}))
        .catch((error) => {
          this.opened = undefined;
          throw error;
        });
      return await read(await this.opened);
    } finally {
      // Neo4j admits any number of readers, and connecting to it is slow.
      if (--this.users === 0 && !isAddress(this.address)) this.idle = setTimeout(() => this.release(), IDLE_MS);
    }
  }

  /** Once nothing is reading. */
  async release(): Promise<void> {
    clearTimeout(this.idle);
    const { opened, closing } = this;
    this.opened = undefined;
    await (this.closing = Promise.allSettled([closing, opened?.then((store) => store.close())]));
  }
}
