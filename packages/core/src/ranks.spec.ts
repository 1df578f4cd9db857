import fc from 'fast-check';
import { launchOf, ownItems, ownRange, range } from './index';

const places = (count) => Array.from(range(count), (rank) => ({ rank, count }));

it('gives each thing to exactly one rank, in even shares', () => {
  const sizesOfItems = fc.array(fc.integer({ min: 1, max: 20 }), { maxLength: 30 });
  fc.assert(
    fc.property(sizesOfItems, fc.integer({ min: 1, max: 6 }), (sizes, count) => {
      const items = [...sizes.keys()];
      expect(places(count).flatMap((place) => items.slice(...ownRange(items.length, place)))).toEqual(items);
      const shares = places(count).map((place) => ownItems(items, sizes, place));
      expect(shares.flat().sort((a, b) => a - b)).toEqual(items);
      const loads = shares.map((share) => share.reduce((sum, item) => sum + sizes[item], 0));
      expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual(Math.max(0, ...sizes));
    }),
    { seed: 1 },
  );
});

const ALLOCATION = { SLURM_JOB_ID: '7', SLURM_NTASKS: '8', SLURM_PROCID: '0' };
const STEP = { ...ALLOCATION, SLURM_PROCID: '3', SLURM_STEP_NUM_TASKS: '8' };

it.each([
  ['no launcher', {}],
  ['one rank', { PMI_RANK: '0', PMI_SIZE: '1' }],
  ['a batch script', ALLOCATION],
  ['the shell of srun --pty', { ...STEP, SLURM_PTY_PORT: '4000' }],
  ['mpiexec -n 1 inside a step', { ...STEP, OMPI_COMM_WORLD_RANK: '0', OMPI_COMM_WORLD_SIZE: '1' }],
  ['KG_MPI=off', { ...STEP, KG_MPI: 'off' }],
])('runs alone under %s', (_, env) => expect(launchOf(env)).toBeUndefined());

it.each([
  ['srun', STEP, [3, 8, 'libmpi.so.40']],
  ["MPICH's mpiexec inside a step", { ...STEP, PMI_RANK: '1', PMI_SIZE: '2' }, [1, 2, 'libmpich.so.12']],
  [
    'a named library',
    { OMPI_COMM_WORLD_RANK: '1', OMPI_COMM_WORLD_SIZE: '4', KG_MPI: '/opt/a.so' },
    [1, 4, '/opt/a.so'],
  ],
])('finds its rank under %s', (_, env, expected) => {
  const { rank, count, libraries } = launchOf(env);
  expect([rank, count, libraries[0]]).toEqual(expected);
});
