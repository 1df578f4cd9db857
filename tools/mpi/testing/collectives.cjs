// Checks each of the communicator's calls on every rank, and prints the error that a failure on the last rank gives.
const assert = require('node:assert/strict');
const { KgError, range, ranks } = require('keplm/core');
const { withRanks } = require('keplm/trainer');

withRanks(async () => {
  const group = ranks();
  const { rank, count } = group;
  const valueOf = (sender) => (sender === 1 ? undefined : { ids: range(1000 * sender), name: 'é'.repeat(sender) });
  assert.deepEqual(group.gather(valueOf(rank)), Array.from(range(count), valueOf));

  // Some travel together and some in pieces. Rank r has (r + 1) × the pattern, and whole numbers add up exactly.
  const lengths = [0, 1, 60_000, 600_001, 3, 65_536, 65_536, 65_536, 65_537, 9];
  const times = (factor) => lengths.map((length) => Float32Array.from(range(length), (at) => factor * (at % 97)));
  const [summed, copied] = [times(rank + 1), times(rank + 1)];
  group.sum(summed);
  assert.deepEqual(summed, times((count * (count + 1)) / 2));
  group.broadcast(copied);
  assert.deepEqual(copied, times(1));

  if (rank === count - 1) throw new KgError('KG_LIMIT', 'Its disk is full', 'Make room');
  group.sum(summed);
}).catch(({ code, message }) => console.log(`${code} ${message}`));
