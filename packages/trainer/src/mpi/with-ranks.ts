import { among, KgError, launchOf, waitForRanks, type Launch } from 'keplm/core';
import { Communicator } from './communicator';
import { startMpi } from './library';

let world: Communicator | undefined;
let working = false;

async function join(launch: Launch): Promise<Communicator> {
  const group = new Communicator(await startMpi(launch));
  // A rank that exits amid the work has crashed. Leaving MPI unfinished makes the launcher end the others.
  process.once('exit', () => working || group.leave());
  return group;
}

/**
 * Under `mpiexec` or `srun`, joins the other ranks, and shares with them all the training and ranking that `work` does.
 * Each gets the result, or they all throw. With no launcher it only calls `work`.
 */
export async function withRanks<Result>(work: () => Promise<Result>): Promise<Result> {
  const launch = launchOf();
  if (!launch || working) return work();
  const group = (world ??= await join(launch));
  working = true;
  try {
    return await among(group, async () => {
      const result = await work();
      waitForRanks();
      return result;
    });
  } catch (error) {
    throw group.shareFailure(error);
  } finally {
    working = false;
  }
}

/** Ranks that have not joined would each train a copy of the run, in one folder. */
export function refuseUnjoinedRanks(): void {
  if (!launchOf() || working) return;
  throw new KgError(
    'KG_USAGE',
    'A launcher started this program several times, and each would train on its own',
    'Call this inside withRanks, or set KG_MPI=off if each has its own run',
  );
}
