import { nodesBehind, type GraphNode, type Value } from '../trace/graph';

/** One ONNX model, or one host kernel. */
export interface Stage {
  nodes: GraphNode[];
  inputs: Value[];
  outputs: Value[];
}

const isHostNode = ({ op }: GraphNode): boolean => typeof op !== 'string';

export const isHostStage = ({ nodes }: Stage): boolean => isHostNode(nodes[0]);

/** Cuts a graph around its host kernels, into as few ONNX models as they allow, in running order. */
export function planStages(results: Value[]): Stage[] {
  const nodes = nodesBehind(results);
  // ONNX nodes take the even levels and host kernels the odd ones.
  const levels = new Map<GraphNode, number>();
  const users = new Map<GraphNode, GraphNode[]>(nodes.map((node) => [node, []]));
  for (const node of nodes) {
    const sources = node.inputs.flatMap((input) => input.node ?? []);
    for (const source of sources) users.get(source)!.push(node);
    const latest = Math.max(0, ...sources.map((source) => levels.get(source)!));
    levels.set(node, latest + (latest % 2 === +isHostNode(node) ? 0 : 1));
  }
  // Then each ONNX node moves as late as its users allow: what crosses a cut must be kept in memory of its own.
  for (const node of nodes.toReversed()) {
    if (isHostNode(node) || users.get(node)!.length === 0) continue;
    const earliestUse = Math.min(...users.get(node)!.map((user) => levels.get(user)!));
    levels.set(node, earliestUse - (earliestUse % 2));
  }

  const groups = [...new Set(levels.values())]
    .sort((a, b) => a - b)
    .flatMap((level) => {
      const members = nodes.filter((node) => levels.get(node) === level);
      return level % 2 === 0 ? [members] : members.map((node) => [node]);
    });
  const inputsOf = (group: GraphNode[]): Value[] => {
    if (isHostNode(group[0])) return group[0].inputs;
    const members = new Set(group);
    const outside = ({ constant, node }: Value): boolean => !constant && !(node && members.has(node));
    return [...new Set(group.flatMap(({ inputs }) => inputs.filter(outside)))];
  };
  const inputs = groups.map(inputsOf);
  const needed = new Set([...results, ...inputs.flat()]);
  return groups.map((group, index) => ({
    nodes: group,
    inputs: inputs[index],
    outputs: group.flatMap((node) => node.outputs.filter((value) => isHostNode(node) || needed.has(value))),
  }));
}
