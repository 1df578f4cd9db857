import { range, silentReporter, type Document, type JobControl, type Random } from 'keplm/core';
import { StringTable, withRoom } from 'keplm/corpus';
import { stopIfAborted } from 'keplm/tasks';
import type { List } from '../shared';

const WINDOWS_AT_ONCE = 4096;

/** The relations of each window, in a few bytes. */
export class RelationIndex {
  private constructor(
    readonly relations: string[],
    /** [windows + 1]: where each window's begin in `held`. */
    private readonly starts: Int32Array,
    private readonly held: Int32Array,
  ) {}

  static async of(
    windows: List<Document>,
    { reporter = silentReporter, signal }: JobControl = {},
  ): Promise<RelationIndex> {
    const [table, starts] = [new StringTable(), new Int32Array(windows.length + 1)];
    let held: Int32Array = new Int32Array(0);
    const progress = reporter.task('Indexing relations', windows.length);
    try {
      for (let at = 0; at < windows.length; at++) {
        const own = new Set(windows.get(at).relations.map(({ relation }) => table.intern(relation)));
        starts[at + 1] = starts[at] + own.size;
        (held = withRoom(held, starts[at + 1])).set([...own], starts[at]);
        if (at % WINDOWS_AT_ONCE > 0) continue;
        progress.update(at);
        await new Promise(setImmediate);
        stopIfAborted(signal);
      }
    } finally {
      progress.finish();
    }
    return new RelationIndex(
      Array.from(range(table.length), (at) => table.get(at)),
      starts,
      held,
    );
  }

  /**
   * Every window once, in twos that share a relation wherever they can. Among hundreds of relations, a small batch that
   * was drawn freely would often have no positive.
   */
  order(random: Random): Int32Array {
    const { starts, held } = this;
    const count = starts.length - 1;
    const drawn = range(count).map((at) => held[starts[at] + random.below(starts[at + 1] - starts[at])]);
    const order = random.permutation(count).sort((a, b) => drawn[a] - drawn[b]);
    const twos = random.permutation(count >> 1);
    return order.map((last, at) => (at >> 1 < twos.length ? order[2 * twos[at >> 1] + (at & 1)] : last));
  }
}
