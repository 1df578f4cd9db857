// node jobs.cjs JSON: makes each [call, options] of a list in turn, on all the ranks that were started, and
// prints the results. One start of Node and of MPI then serves many tests.
const keplm = require('keplm');
const { ranks } = require('keplm/core');

keplm.withRanks(async () => {
  const results = [];
  for (const [call, options] of JSON.parse(process.argv[2]))
    results.push(await keplm[call]({ threads: 1, ...options }));
  if (ranks().rank === 0) console.log(JSON.stringify(results));
});
