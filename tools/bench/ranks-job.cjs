// What each rank runs for callOnRanks.
const keplm = require('keplm');
const { ranks, silentReporter } = require('keplm/core');

const [call, json] = process.argv.slice(2);
const { stopAfter, warmUp, ...options } = JSON.parse(json);

/** Times the steps between `warmUp` and `stopAfter`, and what they send. Stopping there spares a validation. */
async function timeSteps(group) {
  const totals = { steps: 0, summedBytes: 0, summingSeconds: 0 };
  const sum = group.sum.bind(group);
  group.sum = (arrays) => {
    const start = performance.now();
    sum(arrays);
    totals.summingSeconds += (performance.now() - start) / 1000;
    for (const { byteLength } of arrays) totals.summedBytes += byteLength;
  };
  const [stop, marks] = [new AbortController(), []];
  function update() {
    if ([warmUp, stopAfter].includes(++totals.steps)) marks.push({ ...totals, seconds: performance.now() / 1000 });
    if (totals.steps === stopAfter) stop.abort();
  }
  const reporter = {
    ...silentReporter,
    task: (label) => ({ ...silentReporter.task(), ...(label === 'Training' && { update }) }),
  };
  await keplm[call]({ ...options, reporter, signal: stop.signal }).catch((error) => {
    if (error.code !== 'KG_INTERRUPTED') throw error;
  });
  const [first, last] = marks;
  return Object.fromEntries(Object.keys(last).map((name) => [name, (last[name] - first[name]) / (stopAfter - warmUp)]));
}

keplm.withRanks(async () => {
  const group = ranks();
  const result = await (stopAfter ? timeSteps(group) : keplm[call](options));
  const megabytes = Math.max(...group.gather(process.resourceUsage().maxRSS * 1024e-6));
  if (group.rank === 0) console.log(JSON.stringify({ ...result, megabytes }));
});
