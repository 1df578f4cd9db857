import { closeSync, constants, existsSync, mkdirSync, openSync, readSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { dealOut, ranks, silentReporter, waitForRanks, type JobControl, type ProgressTask } from 'keplm/core';
import type { Embedder, TextList } from 'keplm/encoder';

/** Where entity vectors are kept. */
export interface VectorShelf {
  /** Fills the rows of `target` [entities, dim] that it has, and leaves the others at zero. */
  read(entities: Int32Array, target: Float32Array): void;
  write(entities: Int32Array, vectors: Float32Array): void;
}

export class MemoryShelf implements VectorShelf {
  private readonly vectors = new Map<number, Float32Array>();
  private readonly written: [Int32Array, Float32Array][] = [];

  read(entities: Int32Array, target: Float32Array): void {
    const dim = target.length / entities.length;
    entities.forEach((entity, row) => target.set(this.vectors.get(entity) ?? [], row * dim));
  }

  write(entities: Int32Array, vectors: Float32Array): void {
    const dim = vectors.length / entities.length;
    entities.forEach((entity, row) => this.vectors.set(entity, vectors.subarray(row * dim, (row + 1) * dim)));
    this.written.push([entities, vectors]);
  }

  copyTo(shelf: VectorShelf): void {
    for (const [entities, vectors] of this.written) shelf.write(entities, vectors);
  }
}

/**
 * A file of float32 rows, one for each entity, in which those not yet encoded are holes. So a graph's vectors need not
 * fit in memory, only the wanted ones are ever encoded, and an interruption loses none. Ranks share the file, and
 * the leader writes it.
 */
export class FileShelf implements VectorShelf {
  constructor(private readonly path: string) {}

  read(entities: Int32Array, target: Float32Array): void {
    if (existsSync(this.path)) this.transfer(constants.O_RDONLY, entities, target, readSync);
  }

  write(entities: Int32Array, vectors: Float32Array): void {
    if (ranks().rank > 0) return;
    mkdirSync(dirname(this.path), { recursive: true });
    this.transfer(constants.O_WRONLY | constants.O_CREAT, entities, vectors, writeSync);
  }

  /** One call for each stretch of consecutive entities. */
  private transfer(
    flags: number,
    entities: Int32Array,
    rows: Float32Array,
    move: (file: number, rows: Float32Array, offset: number, length: number, position: number) => number,
  ): void {
    const rowBytes = rows.byteLength / entities.length;
    const file = openSync(this.path, flags);
    try {
      for (let first = 0, end = 1; first < entities.length; first = end++) {
        while (entities[end] === entities[end - 1] + 1) end++;
        move(file, rows, first * rowBytes, (end - first) * rowBytes, entities[first] * rowBytes);
      }
    } finally {
      closeSync(file);
    }
  }
}

/** What one rank encodes at a time. */
export const TEXTS_AT_ONCE = 1024;

/** Gives the vectors of any entities, and encodes each only the first time. */
export class EntityVectors {
  private progress?: ProgressTask;
  private encoded = 0;
  private prepared?: Int32Array;

  constructor(
    private readonly embedder: Embedder,
    private readonly dim: number,
    private readonly texts: TextList,
    private readonly shelf: VectorShelf,
    private readonly control: JobControl = {},
  ) {}

  /** [entities, dim] */
  async get(entities: Int32Array): Promise<Float32Array> {
    const vectors = new Float32Array(entities.length * this.dim);
    if (await this.encode(this.read(entities, vectors))) this.shelf.read(entities, vectors);
    return vectors;
  }

  /** Puts them all on the shelf. The batches are the same for any number of ranks, and so then are the vectors. */
  async prepare(entities: Int32Array): Promise<void> {
    if (entities === this.prepared) return;
    const missing: number[][] = [];
    for (let first = 0; first < entities.length && ranks().rank === 0; first += TEXTS_AT_ONCE) {
      const part = entities.subarray(first, first + TEXTS_AT_ONCE);
      missing.push(this.read(part, new Float32Array(part.length * this.dim)));
    }
    await this.encode(missing.flat());
    this.prepared = entities;
  }

  /** Returns those that the shelf lacks. */
  private read(entities: Int32Array, vectors: Float32Array): number[] {
    const { dim } = this;
    this.shelf.read(entities, vectors);
    // Looking at both ends finds a row that was only partly written.
    return [...new Set(entities.filter((_, row) => vectors[row * dim] === 0 || vectors[(row + 1) * dim - 1] === 0))];
  }

  /** The ranks share out what any of them is missing. False if that is nothing. */
  private async encode(missing: number[]): Promise<boolean> {
    const entities = Int32Array.from(new Set(ranks().gather(missing).flat()));
    if (entities.length === 0) return false;
    const { reporter = silentReporter, signal } = this.control;
    const encodePart = async (at: number): Promise<[Int32Array, Float32Array]> => {
      const part = entities.subarray(at * TEXTS_AT_ONCE, (at + 1) * TEXTS_AT_ONCE);
      const vectors = new Float32Array(part.length * this.dim);
      await this.embedder.embed({ length: part.length, get: (at) => this.texts.get(part[at]) }, vectors, { signal });
      return [part, vectors];
    };
    this.progress ??= reporter.task('Encoding entities', this.texts.length);
    try {
      for await (const [part, vectors] of dealOut(Math.ceil(entities.length / TEXTS_AT_ONCE), encodePart)) {
        this.shelf.write(part, vectors);
        this.progress.update((this.encoded += part.length));
      }
    } finally {
      this.progress.finish();
    }
    waitForRanks();
    return true;
  }
}
