import { createHash } from 'node:crypto';
import type { HostData } from '../host-tensor';
import type { PassResult, RunContext } from '../pass';
import type { ThreadTeam } from '../simd/thread-team';
import { emit, type HostKernel, type Value } from '../trace/graph';
import type { Trace } from '../trace/tracer';
import { withBiasesApart } from './biases';
import { constantArray } from './encode';
import type { Runtime } from './runtime';
import { modelOf, withConstantsFed } from './session';
import { isHostStage, planStages, type Stage } from './stages';
import type { Workspace } from './workspace';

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

/** One recorded graph, for one set of feed shapes. It holds no memory for its values: a workspace does. */
export class Executable {
  readonly stages: Stage[];
  /** Equal for graphs that differ only in lengths and constants, and so can share a workspace. */
  readonly form: string;
  private readonly inputs: Value[];
  private readonly result: PassResult<Value>;
  private readonly constants = new Map<Value, HostData>();

  constructor(recorded: Trace, runtime: Runtime) {
    this.inputs = recorded.inputs;
    this.result = withOwnNodes(recorded);
    const hash = createHash('sha256');
    this.stages = planStages(resultValues(this.result)).map((planned) => {
      const stage = isHostStage(planned) ? planned : withConstantsFed(withBiasesApart(planned));
      hash.update(isHostStage(stage) ? 'host' : modelOf(stage, runtime));
      for (const input of stage.inputs) if (input.constant) this.constants.set(input, constantArray(input) as HostData);
      return stage;
    });
    this.form = hash.digest('hex');
  }

  async run(context: RunContext, workspace: Workspace, team?: ThreadTeam): Promise<Record<string, HostData>> {
    const { result } = this;
    const arrays = new Map<Value, HostData>(this.inputs.map((input) => [input, input.read!(context)]));
    for (const { parameter, ids, values } of result.gradients)
      if (!ids) arrays.set(values, parameter.gradient.denseTarget());
    const written = this.stages.flatMap(({ outputs }) => outputs).filter((value) => !arrays.has(value));
    written.forEach((value, slot) => arrays.set(value, workspace.array(slot, value)));
    const arrayOf = (value: Value): HostData => arrays.get(value) ?? this.constants.get(value)!;

    for (const [at, stage] of this.stages.entries()) {
      const session = workspace.sessions[at];
      if (session) await session.run(stage, arrayOf);
      else (stage.nodes[0].op as HostKernel)(stage.inputs.map(arrayOf), stage.outputs.map(arrayOf), team!);
    }

    for (const { parameter, ids, values } of result.gradients) {
      if (ids) parameter.gradient.addRows(arrayOf(ids) as Int32Array, arrayOf(values) as Float32Array);
      else parameter.gradient.addDense();
    }
    return Object.fromEntries(Object.entries(result.outputs).map(([name, value]) => [name, arrayOf(value)]));
  }
}
