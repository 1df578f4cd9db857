// On the CPU, Gemm fills its result with the bias on one thread while the others wait, and they then have to fetch
// those values from its cache. Add and BiasGelu use every thread.
import { emit, type GraphNode, type Value } from '../trace/graph';
import type { Stage } from './stages';

/** The stage with each product's bias added afterwards: within GELU, where nothing else reads the sum. */
export function withBiasesApart(stage: Stage): Stage {
  const readers = new Map<Value, GraphNode[]>();
  for (const node of stage.nodes)
    for (const input of node.inputs) readers.set(input, [...(readers.get(input) ?? []), node]);
  const absorbed = new Set<GraphNode>();
  const nodes = stage.nodes.flatMap((node) => {
    if (node.op !== 'Gemm' || node.inputs.length < 3) return absorbed.has(node) ? [] : [node];
    const [[left, right, bias], [sum]] = [node.inputs, node.outputs];
    const product = emit('Gemm', [left, right], sum.shape, node.attributes);
    const adding = { ...node, op: 'Add', inputs: [product, bias], attributes: {} };
    const [reader, ...others] = readers.get(sum) ?? [];
    if (reader?.op !== 'Gelu' || others.length > 0 || stage.outputs.includes(sum)) return [product.node!, adding];
    absorbed.add(reader);
    return [product.node!, { ...adding, op: 'com.microsoft.BiasGelu', outputs: reader.outputs }];
  });
  return { ...stage, nodes };
}
