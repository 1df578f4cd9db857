// One pretraining run, for the processor time of its steps alone.
import { pretrain } from '../../dist/workflows.js';

/** The first step is left out: it also touches all the run's memory for the first time. */
export async function timeSteps(options) {
  const marks = [];
  const task = (label) => ({ update: () => label === 'Training' && marks.push(process.cpuUsage()), finish() {} });
  const { encodedTokens, steps } = await pretrain({ ...options, reporter: { message() {}, task } });
  const [first, last] = [marks[0], marks.at(-1)].map(({ user, system }) => (user + system) / 1e6);
  return { cpuSeconds: ((last - first) * steps) / (steps - 1), encodedTokens };
}
