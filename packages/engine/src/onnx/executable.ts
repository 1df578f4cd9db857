import { sizeOf, type HostData } from '../host-tensor';
import type { PassResult, RunContext } from '../pass';
import type { ThreadTeam } from '../simd/thread-team';
import { emit, type HostKernel, type Value } from '../trace/graph';
import type { Trace } from '../trace/tracer';
import { ARRAY_TYPES } from './encode';
import type { Runtime } from './runtime';
import { Session } from './session';
import { isHostNode, planStages, type Stage } from './stages';

/** Gives each result a node of its own to write it, since an input, a constant or a shared value has none. */
export function withOwnNodes({ outputs, gradients }: PassResult<Value>): PassResult<Value> {
  const taken = new Set<Value>();
  const own = (value: Value): Value => {
    const result = value.node && !taken.has(value) ? value : emit('Identity', [value], value.shape);
    taken.add(result);
    return result;
  };
  return {
    outputs: Object.fromEntries(Object.entries(outputs).map(([name, value]) => [name, own(value)])),
    gradients: gradients.map(({ parameter, ids, values }) => ({
      parameter,
      ids: ids && own(ids),
      values: own(values),
    })),
  };
}

export const resultValues = ({ outputs, gradients }: PassResult<Value>): Value[] => [
  ...Object.values(outputs),
  ...gradients.flatMap(({ ids, values }) => (ids ? [ids, values] : [values])),
];

/** One recorded graph, ready to run. Every array that it writes is allocated once. */
export class Executable {
  private readonly arrays = new Map<Value, HostData>();

  private constructor(
    private readonly inputs: Value[],
    private readonly result: PassResult<Value>,
    private readonly stages: (Stage & { session?: Session })[],
    private readonly runtime: Runtime,
    private readonly team?: ThreadTeam,
  ) {}

  static async create(recorded: Trace, runtime: Runtime, startTeam: () => Promise<ThreadTeam>): Promise<Executable> {
    const result = withOwnNodes(recorded);
    const plan = planStages(resultValues(result));
    const stages = await Promise.all(
      plan.map(async (stage) =>
        isHostNode(stage.nodes[0]) ? stage : { ...stage, session: await Session.load(stage, runtime) },
      ),
    );
    return new Executable(
      recorded.inputs,
      result,
      stages,
      runtime,
      plan.some(({ nodes }) => isHostNode(nodes[0])) ? await startTeam() : undefined,
    );
  }

  async run(context: RunContext): Promise<Record<string, HostData>> {
    const { arrays, result } = this;
    for (const input of this.inputs) arrays.set(input, input.read!(context));
    for (const { parameter, ids, values } of result.gradients)
      if (!ids) arrays.set(values, parameter.gradient.denseTarget());

    for (const { nodes, inputs, outputs, session } of this.stages) {
      if (session) await session.run(this.arrayOf);
      else (nodes[0].op as HostKernel)(inputs.map(this.arrayOf), outputs.map(this.arrayOf), this.team!);
    }

    for (const { parameter, ids, values } of result.gradients) {
      if (ids) parameter.gradient.addRows(this.arrayOf(ids) as Int32Array, this.arrayOf(values) as Float32Array);
      else parameter.gradient.addDense();
    }
    return Object.fromEntries(Object.entries(result.outputs).map(([name, value]) => [name, this.arrayOf(value)]));
  }

  async dispose(): Promise<void> {
    for (const { session } of this.stages) await session?.release();
  }

  private readonly arrayOf = (value: Value): HostData => {
    if (!this.arrays.has(value)) {
      const array = new ARRAY_TYPES[value.dtype](sizeOf(value.shape)) as HostData;
      array.set(value.constant ?? []);
      this.arrays.set(value, array);
    }
    return this.arrays.get(value)!;
  };
}
