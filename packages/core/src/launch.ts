/** What a launcher told this process. */
export interface Launch {
  rank: number;
  count: number;
  /** The MPI libraries that can talk to that launcher, the likeliest first. */
  libraries: string[];
}

const OPEN_MPI = ['libmpi.so.40'];
/** Intel MPI, MVAPICH and Cray's library share MPICH's interface, under the second name. */
const MPICH = ['libmpich.so.12', 'libmpi.so.12'];

function announced(env: NodeJS.ProcessEnv): [rank?: string, count?: string, libraries?: string[]] {
  if (env.OMPI_COMM_WORLD_SIZE) return [env.OMPI_COMM_WORLD_RANK, env.OMPI_COMM_WORLD_SIZE, OPEN_MPI];
  if (env.PMI_SIZE) return [env.PMI_RANK, env.PMI_SIZE, [...MPICH, ...OPEN_MPI]];
  // A batch script has SLURM_NTASKS too, and is one process. So is the shell of `srun --pty`, whatever its step's size.
  if (env.SLURM_PTY_PORT) return [];
  return [env.SLURM_PROCID, env.SLURM_STEP_NUM_TASKS, [...OPEN_MPI, ...MPICH]];
}

/** Undefined unless `mpiexec` or `srun` started this process as one of several. */
export function launchOf(env = process.env): Launch | undefined {
  const [rank, count, libraries] = announced(env);
  if (env.KG_MPI === 'off' || !(Number(count) > 1)) return undefined;
  return { rank: Number(rank), count: Number(count), libraries: env.KG_MPI ? [env.KG_MPI] : libraries! };
}
