import { KgError, type JobControl } from 'keplm/core';
import { definedOnly, flagOf } from 'keplm/trainer';
import { trainingFacts, type KBertOptions } from '../k-bert/backbone';
import type { FinetuneOptions } from '../tasks/finetune';

/** One of the models to compare. It may have a rate of its own. */
export interface Arm extends Pick<FinetuneOptions, 'encoder' | 'backbone' | 'lr' | 'headRate'> {
  name: string;
}

export interface PinnedArm extends Arm {
  /** For K-BERT: the fingerprint of its facts. */
  graph?: string;
}

export interface ArmOptions extends Partial<Omit<KBertOptions, 'shuffleGraph'>> {
  /** With `store`, the one encoder of all three arms. Without it, each is an arm. */
  encoder?: string | string[];
  /** Further arms. The first of all is the baseline. */
  arms?: Arm[];
}

export const GRAPH_ARMS = { plain: 'plain', graph: 'graph', shuffled: 'shuffled' };

function usage(problem: string, remedy: string): never {
  throw new KgError('KG_USAGE', problem, remedy);
}

/** The arms that the options ask for, and the options that are left. */
export function splitArms<Options extends ArmOptions>(options: Options): [Arm[], Omit<Options, keyof ArmOptions>] {
  const { encoder = [], arms: more = [], store, maxFacts, namesOnly, hardPositions, allVisible, ...rest } = options;
  const encoders = [encoder].flat();
  const own = { maxFacts, namesOnly, hardPositions, allVisible };
  if (store !== undefined) {
    if (encoders.length !== 1 || more.length > 0)
      usage('A graph is tested with one encoder', 'Give --encoder once and no --arm, or leave out --store');
    const backbone = { kind: 'k-bert', store, ...own } as const;
    const arms = [
      // K-BERT leaves out a model's own parts, such as LUKE's entities, so its baseline does too.
      { name: GRAPH_ARMS.plain, backbone: { kind: 'plain' } as const },
      { name: GRAPH_ARMS.graph, backbone },
      { name: GRAPH_ARMS.shuffled, backbone: { ...backbone, shuffleGraph: true } },
    ];
    return [arms.map((arm) => ({ ...arm, encoder: encoders[0] })), rest];
  }
  const [stray] = Object.keys(definedOnly(own));
  if (stray) usage(`${flagOf(stray)} is for K-BERT`, 'Give --store too');
  const arms = [...encoders.map((name) => ({ name, encoder: name })), ...more];
  if (arms.length < 2) usage('There is nothing to compare', 'Give --store, or two or more of --encoder and --arm');
  const twice = arms.find(({ name }, at) => arms.findIndex((arm) => arm.name === name) < at);
  if (twice) usage(`Two arms are called "${twice.name}"`, 'Give each its own name with --arm');
  return [arms, rest];
}

/** Reads each graph before anything trains, so that a slip in its name, or a change since a stop, shows at once. */
export async function pinGraphs(arms: readonly Arm[], control: JobControl): Promise<PinnedArm[]> {
  const graphs = new Map<string, string>();
  const pinned: PinnedArm[] = [];
  for (const arm of arms) {
    const request = arm.backbone?.kind === 'k-bert' ? arm.backbone : undefined;
    const key = `${request?.maxFacts} ${request?.store}`;
    if (request && !graphs.has(key)) graphs.set(key, (await trainingFacts(request, control)).fingerprint());
    pinned.push({ ...arm, graph: graphs.get(key) });
  }
  return pinned;
}
