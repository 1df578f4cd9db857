// In an unpacked fixture: asks its store and runs what they were asked when written, then takes each run a step on.
import { existsSync } from 'node:fs';
import { answersOf, RUNS, train } from './jobs.mjs';

const runs = Object.keys(RUNS).filter((run) => existsSync(run));
const answers = await answersOf(runs);
const resumedFrom = {};
// A run goes on before the one that it started from changes.
for (const run of runs.reverse()) resumedFrom[run] = (await train(run, { steps: 4, resume: true })).resumedFromStep;
console.log(JSON.stringify({ answers, resumedFrom }));
