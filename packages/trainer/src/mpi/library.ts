import type { LibraryHandle } from 'koffi';
import { KgError, type Launch } from 'keplm/core';

/** MPICH's handles are integers fixed by its interface. Open MPI's are the addresses of its own objects. */
interface Dialect {
  type: string;
  handles: Record<'world' | 'byte' | 'float' | 'sum', unknown>;
  /** MPI_IN_PLACE and MPI_STATUS_IGNORE. */
  inPlace: number;
  noStatus: number;
}

const MPICH: Dialect = {
  type: 'int',
  handles: { world: 0x44000000, byte: 0x4c00010d, float: 0x4c00040a, sum: 0x58000003 },
  inPlace: -1,
  noStatus: 1,
};

function dialectOf(library: LibraryHandle): Dialect {
  try {
    const names = ['comm_world', 'byte', 'float', 'op_sum'];
    const [world, byte, float, sum] = names.map((name) => library.symbol(`ompi_mpi_${name}`));
    return { type: 'void *', handles: { world, byte, float, sum }, inPlace: 1, noStatus: 0 };
  } catch {
    return MPICH;
  }
}

const THREAD_FUNNELED = 1;
/** A rank that is stuck in MPI_Finalize for this long is killed, rather than left to hold its machine. */
const FINALIZE_SECONDS = 60;

/** The few MPI calls that are needed. A collective only starts, and `isDone` moves it on. One may be under way. */
export interface Mpi {
  rank: number;
  count: number;
  /** `all` has room for `sizes` bytes from each rank, at `offsets`. */
  startGather(own: ArrayBufferView, all: ArrayBufferView, sizes: Int32Array, offsets: Int32Array): void;
  startSum(values: Float32Array): void;
  startBroadcast(bytes: Uint8Array): void;
  isDone(): boolean;
  /** Lets another process have the core. */
  yieldCore(): void;
  finalize(): void;
}

const unusable = (launch: Launch, problem: string, remedy: string): KgError =>
  new KgError('KG_UNSUPPORTED', `This is rank ${launch.rank} of ${launch.count}, but ${problem}`, remedy);

async function openLibrary(launch: Launch): Promise<{ library: LibraryHandle; libc: LibraryHandle; name: string }> {
  const koffi = await import('koffi').catch(() => {
    throw unusable(launch, 'the optional package koffi, which calls MPI, is missing', 'Run npm install koffi');
  });
  // UCX, under either MPI, would otherwise patch mmap and brk while Node's other threads are calling them.
  process.env.UCX_MEM_EVENTS ??= 'no';
  const failures: string[] = [];
  for (const name of launch.libraries) {
    try {
      // Open MPI's plug-ins look for its symbols among the global ones.
      return { library: koffi.load(name, { global: true }), libc: koffi.load(null), name };
    } catch (error) {
      failures.push((error as Error).message);
    }
  }
  throw unusable(
    launch,
    `no MPI library loads (${failures.join('; ')})`,
    "Put the launcher's MPICH or Open MPI on LD_LIBRARY_PATH, or set KG_MPI to its library's path",
  );
}

/** Loads the launcher's library and joins the other ranks. MPI itself ends the job if one of its calls fails. */
export async function startMpi(launch: Launch): Promise<Mpi> {
  const { library, libc, name } = await openLibrary(launch);
  const { type: handle, handles, inPlace, noStatus } = dialectOf(library);
  const { world, byte, float, sum } = handles;
  const pointer = 'void *';
  const declare = (call: string, ...types: string[]) => library.func(`MPI_${call}`, 'int', types);
  const gather = declare('Iallgatherv', pointer, 'int', handle, pointer, pointer, pointer, handle, handle, pointer);
  const reduce = declare('Iallreduce', 'intptr_t', pointer, 'int', handle, handle, handle, pointer);
  const broadcast = declare('Ibcast', pointer, 'int', handle, 'int', handle, pointer);
  const test = declare('Test', pointer, pointer, 'intptr_t');
  const [request, answer] = [new BigInt64Array(1), new Int32Array(1)];

  declare('Init_thread', pointer, pointer, 'int', pointer)(null, null, THREAD_FUNNELED, answer);
  const [rank, count] = ['Comm_rank', 'Comm_size'].map(
    (call) => (declare(call, handle, pointer)(world, answer), answer[0]),
  );
  // A library that cannot talk to the launcher takes each process for a job of its own.
  if (count !== launch.count)
    throw unusable(
      launch,
      `${name} finds ${count}, so it does not belong to this launcher`,
      "Set KG_MPI to the path of the launcher's library. Give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH",
    );
  // MPI keeps only the arrays' addresses, which would not keep them from the garbage collector.
  const inUse: unknown[] = [];
  const start = (call: (...args: unknown[]) => void, ...args: unknown[]): void => {
    inUse.splice(0, inUse.length, ...args);
    call(...args, world, request);
  };
  return {
    rank,
    count,
    startGather: (own, all, sizes, offsets) => start(gather, own, sizes[rank], byte, all, sizes, offsets, byte),
    startSum: (values) => start(reduce, inPlace, values, values.length, float, sum),
    startBroadcast: (bytes) => start(broadcast, bytes, bytes.length, byte, 0),
    isDone: () => (test(request, answer, noStatus), answer[0] !== 0),
    yieldCore: libc.func('sched_yield', 'int', []),
    finalize() {
      libc.func('alarm', 'uint', ['uint'])(FINALIZE_SECONDS);
      declare('Finalize')();
    },
  };
}
