import { closeSync, constants, openSync, readSync, writeSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { KgError, onLeader, ownRange, Random, waitForRanks } from 'keplm/core';
import { SafetensorsFile, type Device, type Optimizer, type Parameter, type StreamedTensor } from 'keplm/engine';
import { OPTIMIZER_PREFIX, type SwappedTable } from 'keplm/trainer';
import { initialBound } from '../embeddings';
import type { EmbeddingSettings } from '../settings';
import { startsInWindow, type Blocks } from './schedule';

/** How much of the table is in memory at once on its way between the blocks and one file. */
const PIECE_VALUES = 2 ** 21;
/** Apart from the sources of the trainer's steps. */
const BLOCK_STREAM = 2 ** 30;

/** The values, or an array of optimiser state. A block's file has room for the most rows of one, then of the next. */
interface Layer {
  name: string;
  width: number;
  /** Values before it in a block's file. */
  start: number;
  window(): Float32Array;
}

/**
 * The entity table, as a file for each block. The files are only working space: a checkpoint is one ordinary file, from
 * which they are laid out again.
 */
export class PartitionedTable implements SwappedTable {
  private layers: Layer[] = [];
  private held: Int32Array = new Int32Array();
  private isChanged = false;

  constructor(
    readonly window: Parameter,
    private readonly blocks: Blocks,
    private readonly folder: string,
    private readonly settings: EmbeddingSettings,
    private readonly device: Device,
  ) {}

  async open(optimizer: Optimizer, checkpoint?: string): Promise<void> {
    const { window, blocks } = this;
    let end = 0;
    this.layers = [window.mirror, ...optimizer.stateOf(window)].map((mirror) => {
      const width = mirror.forReading().length / window.shape[0];
      const start = (end += blocks.rows * width) - blocks.rows * width;
      return { name: mirror.name, width, start, window: () => mirror.forWriting() };
    });
    await onLeader(() => mkdir(this.folder, { recursive: true }));
    if (checkpoint !== undefined)
      return onLeader(() => SafetensorsFile.use(checkpoint, async (file) => this.layOut(file)));
    const bound = initialBound(this.settings);
    const values = window.data.subarray(0, blocks.rows * window.width);
    for (let [block, last] = ownRange(blocks.count); block < last; block++) {
      const random = new Random(this.settings.seed, BLOCK_STREAM + block);
      for (let at = 0; at < values.length; at++) values[at] = bound * (2 * random.next() - 1);
      for (const { start, width, window } of this.layers)
        this.transfer('write', block, start, window().subarray(0, blocks.rows * width));
    }
    waitForRanks();
  }

  /** Makes the window hold these blocks for the next step. All ranks change theirs at the same step. */
  async hold(blocks: Int32Array): Promise<void> {
    if (blocks !== this.held) {
      await this.flush();
      this.swap('read', (this.held = blocks));
    }
    this.isChanged = true;
  }

  async flush(): Promise<void> {
    await this.device.sync();
    if (this.isChanged && !this.window.isFinite())
      throw new KgError(
        'KG_NOT_FINITE',
        'An entity vector stopped being finite; the last good checkpoint is kept',
        'Train again with a lower --lr',
      );
    if (this.isChanged) this.swap('write', this.held);
    this.isChanged = false;
    waitForRanks();
  }

  values(): StreamedTensor {
    return { shape: [this.blocks.entities, this.window.width], pieces: () => this.inEntityOrder(this.layers[0]) };
  }

  states(): Map<string, StreamedTensor> {
    const streamed = (layer: Layer): StreamedTensor => ({
      shape: [this.blocks.entities * layer.width],
      pieces: () => this.inEntityOrder(layer),
    });
    return new Map(this.layers.slice(1).map((layer) => [layer.name, streamed(layer)]));
  }

  private swap(direction: 'read' | 'write', blocks: Int32Array): void {
    const starts = startsInWindow(blocks, this.blocks);
    blocks.forEach((block, slot) => {
      for (const { width, start, window } of this.layers)
        this.transfer(direction, block, start, window().subarray(starts[slot] * width, starts[slot + 1] * width));
    });
  }

  /** Rows that a piece has from each block. */
  private depthOf({ width }: Layer): number {
    return Math.min(this.blocks.rows, Math.ceil(PIECE_VALUES / width / this.blocks.count));
  }

  private *inEntityOrder(layer: Layer): Generator<Float32Array> {
    const { count, rows } = this.blocks;
    const { width, start } = layer;
    const depth = this.depthOf(layer);
    for (let first = 0; first < rows; first += depth) {
      const ofBlock = new Float32Array(Math.min(depth, rows - first) * width);
      const piece = new Float32Array(count * ofBlock.length);
      for (let block = 0; block < count; block++) {
        this.transfer('read', block, start + first * width, ofBlock);
        for (let at = 0; at < ofBlock.length; at += width)
          piece.set(ofBlock.subarray(at, at + width), at * count + block * width);
      }
      yield piece.subarray(0, (this.blocks.entities - first * count) * width);
    }
  }

  private layOut(file: SafetensorsFile): void {
    const { count, rows } = this.blocks;
    for (const layer of this.layers) {
      const { name, width, start } = layer;
      const depth = this.depthOf(layer);
      for (let first = 0; first < rows; first += depth) {
        const ofBlock = new Float32Array(Math.min(depth, rows - first) * width);
        const piece = new Float32Array(count * ofBlock.length);
        const stored = piece.subarray(0, (this.blocks.entities - first * count) * width);
        file.readPart(layer === this.layers[0] ? name : OPTIMIZER_PREFIX + name, first * count * width, stored);
        for (let block = 0; block < count; block++) {
          for (let at = 0; at < ofBlock.length; at += width)
            ofBlock.set(piece.subarray(at * count + block * width, at * count + (block + 1) * width), at);
          this.transfer('write', block, start + first * width, ofBlock);
        }
      }
    }
  }

  /** `start` counts values. The file is opened each time, since that is when a network file system looks for changes. */
  private transfer(direction: 'read' | 'write', block: number, start: number, values: Float32Array): void {
    const path = join(this.folder, `${block}.f32`);
    const [flags, move] =
      direction === 'read' ? [constants.O_RDONLY, readSync] : [constants.O_WRONLY | constants.O_CREAT, writeSync];
    const file = openSync(path, flags);
    try {
      for (let done = 0, moved = 0; done < values.byteLength; done += moved) {
        moved = (move as typeof readSync)(file, values, done, values.byteLength - done, 4 * start + done);
        if (moved === 0) throw new KgError('KG_BAD_INPUT', `${path} is cut off`, 'Continue the run with --resume');
      }
    } finally {
      closeSync(file);
    }
  }
}
