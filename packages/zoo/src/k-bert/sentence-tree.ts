import type { TextSpan } from 'keplm/core';
import type { EncoderInputs, Packer } from 'keplm/encoder';
import type { Frame, Sequence } from 'keplm/tasks';

/** One fact's tokens, and the stretch of the trunk that it hangs on. */
export interface Branch {
  ids: number[];
  mention: TextSpan;
}

/** A trunk and its branches, flattened. An index into it is a hard position. */
export interface SentenceTree extends Sequence {
  /** The hard position of each token of the trunk. */
  places: number[];
  softPositions: number[];
  /** Each branch's hard positions. Its `mention` counts tokens of the trunk. */
  branches: (TextSpan & Pick<Branch, 'mention'>)[];
}

/** The paper's two ablations. */
export interface TreeAblations {
  /** Number the tokens as they lie, in place of the soft positions. */
  hardPositions?: boolean;
  /** Let every token see every other, in place of the visible matrix. */
  allVisible?: boolean;
}

/** Puts each branch after its mention's last token, and numbers it on from there. */
export function sentenceTree(trunk: Pick<Frame, 'ids' | 'segmentIds'>, branches: readonly Branch[]): SentenceTree {
  const segmentIds: number[] = [];
  const tree: SentenceTree = { ids: [], segmentIds, places: [], softPositions: [], branches: [] };
  const waiting = branches.toSorted((a, b) => a.mention.end - b.mention.end);
  trunk.ids.forEach((trunkId, token) => {
    const add = (id: number, softPosition: number): void => {
      tree.ids.push(id);
      tree.softPositions.push(softPosition);
      segmentIds.push(trunk.segmentIds[token]);
    };
    tree.places.push(tree.ids.length);
    add(trunkId, token);
    while (waiting[tree.branches.length]?.mention.end === token + 1) {
      const { ids, mention } = waiting[tree.branches.length];
      tree.branches.push({ start: tree.ids.length, end: tree.ids.length + ids.length, mention });
      ids.forEach((id, at) => add(id, token + 1 + at));
    }
  });
  return tree;
}

/** The packer's batch with soft positions and the visible matrix. `trees` are its texts. */
export function treeInputs(
  packer: Packer,
  trees: readonly SentenceTree[],
  { hardPositions, allVisible }: TreeAblations = {},
): EncoderInputs {
  const inputs = packer.inputs();
  const width = packer.shape.length;
  trees.forEach(({ places, softPositions, branches }, index) => {
    const { start: first, length } = packer.spans[index];
    if (!hardPositions) inputs.positionIds.data.set(softPositions, first);
    if (allVisible) return;
    const cell = (from: number, to: number): number => (first + from) * width + (first % width) + to;
    const mask = inputs.mask.data;
    // The packer let the whole text see itself, which is right for the trunk.
    for (const { start, end, mention } of branches) {
      const hungOn = new Set(places.slice(mention.start, mention.end));
      for (let other = 0; other < length; other++) {
        if (hungOn.has(other) || (other >= start && other < end)) continue;
        for (let own = start; own < end; own++) mask[cell(own, other)] = mask[cell(other, own)] = 0;
      }
    }
  });
  return inputs;
}
