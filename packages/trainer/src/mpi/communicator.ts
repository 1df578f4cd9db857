import { hostname } from 'node:os';
import { deserialize, serialize } from 'node:v8';
import { KgError, type ErrorCode, type Ranks } from 'keplm/core';
import type { Mpi } from './library';

/** A rank that has waited this long sleeps between looks, for this share of its wait so far and at most the last. */
const PATIENCE = { milliseconds: 2, share: 0.05, longestNap: 2 };
/** Values in one message. Smaller arrays travel together, and larger ones in pieces. */
const MESSAGE_VALUES = 2 ** 18;
const MESSAGE_BYTES = 2 ** 26;
const PARTING_MILLISECONDS = 300;
const FAILED = -1;

interface Failure {
  code?: ErrorCode;
  problem: string;
  remedy?: string;
}

const isSystemError = (error: unknown): error is Error => error instanceof Error && 'syscall' in error;

function describeFailure(error: unknown): Failure {
  if (error instanceof KgError) return { code: error.code, problem: error.problem, remedy: error.remedy };
  if (isSystemError(error)) return { code: 'KG_LIMIT', problem: error.message, remedy: "Check that rank's machine" };
  return { problem: (error as Error)?.stack ?? String(error) };
}

function errorOf({ code, problem, remedy }: Failure, rank: number): Error {
  const message = rank === 0 ? problem : `Rank ${rank}: ${problem}`;
  return code ? new KgError(code, message, remedy!) : new Error(message);
}

/**
 * Every call begins with a roll call, in which a rank gives the size of its message or says that it has failed. So an
 * error on one rank is soon thrown on all, and none waits for a message that will never come.
 */
export class Communicator implements Ranks {
  readonly rank: number;
  readonly count: number;
  readonly onMachine: number;
  private readonly roll: Record<'own' | 'all' | 'sizes' | 'offsets', Int32Array>;
  private readonly bundle = new Float32Array(MESSAGE_VALUES);
  private readonly pillow = new Int32Array(new SharedArrayBuffer(4));
  /** The error that every rank is known to have. */
  private shared?: unknown;

  constructor(private readonly mpi: Mpi) {
    const { count } = mpi;
    [this.rank, this.count] = [mpi.rank, count];
    const [all, sizes] = [new Int32Array(count), new Int32Array(count).fill(4)];
    this.roll = { own: new Int32Array(1), all, sizes, offsets: sizes.map((size, rank) => size * rank) };
    this.onMachine = this.gather(hostname()).filter((name) => name === hostname()).length;
  }

  gather<Value>(value: Value): Value[] {
    const own = value === undefined ? new Uint8Array() : serialize(value);
    const sizes = this.callRoll(own.length);
    let total = 0;
    const offsets = sizes.map((size) => (total += size) - size);
    const all = Buffer.allocUnsafe(total);
    if (total > 0) this.transfer(() => this.mpi.startGather(own, all, sizes, offsets));
    return Array.from(sizes, (size, rank) =>
      size === 0 ? undefined : deserialize(all.subarray(offsets[rank], offsets[rank] + size)),
    );
  }

  sum(arrays: readonly Float32Array[]): void {
    this.callRoll(0);
    let waiting: Float32Array[] = [];
    let used = 0;
    const sendBundle = (): void => {
      if (used > 0) this.transfer(() => this.mpi.startSum(this.bundle.subarray(0, used)));
      waiting.reduce((at, array) => (array.set(this.bundle.subarray(at, at + array.length)), at + array.length), 0);
      [waiting, used] = [[], 0];
    };
    for (const array of arrays) {
      if (array.length > MESSAGE_VALUES / 4) {
        for (let at = 0; at < array.length; at += MESSAGE_VALUES)
          this.transfer(() => this.mpi.startSum(array.subarray(at, at + MESSAGE_VALUES)));
        continue;
      }
      if (used + array.length > MESSAGE_VALUES) sendBundle();
      this.bundle.set(array, used);
      used += array.length;
      waiting.push(array);
    }
    sendBundle();
  }

  broadcast(arrays: readonly ArrayBufferView[]): void {
    this.callRoll(0);
    for (const { buffer, byteOffset, byteLength } of arrays)
      for (let at = 0; at < byteLength; at += MESSAGE_BYTES) {
        const piece = new Uint8Array(buffer, byteOffset + at, Math.min(MESSAGE_BYTES, byteLength - at));
        this.transfer(() => this.mpi.startBroadcast(piece));
      }
  }

  shareFailure(error: unknown): unknown {
    if (error === this.shared) return error;
    this.answerRoll(FAILED);
    return this.agreeOnFailure(error);
  }

  /**
   * MPICH 4.0 over TCP hangs in MPI_Finalize if one rank is through closing its connections before another has begun.
   * It can get through only while the other is inside MPI, so all first stay out of it for a moment.
   */
  leave(): void {
    this.answerRoll(0);
    Atomics.wait(this.pillow, 0, 0, PARTING_MILLISECONDS);
    this.mpi.finalize();
  }

  private callRoll(size: number): Int32Array {
    const sizes = this.answerRoll(size);
    if (sizes.includes(FAILED)) throw this.agreeOnFailure();
    return sizes;
  }

  /** The others may be far behind, and MPI's own waits would keep a core busy all that time. */
  private answerRoll(size: number): Int32Array {
    const { mpi } = this;
    const { own, all, sizes, offsets } = this.roll;
    own[0] = size;
    mpi.startGather(own, all, sizes, offsets);
    for (const started = performance.now(); !mpi.isDone();) {
      const waited = performance.now() - started;
      if (waited < PATIENCE.milliseconds) mpi.yieldCore();
      else Atomics.wait(this.pillow, 0, 0, Math.min(PATIENCE.longestNap, PATIENCE.share * waited));
    }
    return all.slice();
  }

  private transfer(start: () => void): void {
    for (start(); !this.mpi.isDone();) this.mpi.yieldCore();
  }

  /** The first rank's failure stands for them all, but an interruption does not hide a fault. */
  private agreeOnFailure(own?: unknown): unknown {
    const failures = this.gather(own === undefined ? undefined : describeFailure(own));
    const faulty = failures.findIndex((failure) => failure && failure.code !== 'KG_INTERRUPTED');
    const rank = faulty < 0 ? failures.findIndex(Boolean) : faulty;
    const isOwn = own !== undefined && describeFailure(own).problem === failures[rank]!.problem;
    return (this.shared = isOwn ? own : errorOf(failures[rank]!, rank));
  }
}
