import { KgError, type JobControl, type Random } from 'keplm/core';
import { loadEncoder, readEncoderConfig } from 'keplm/encoder';
import { PlainBackbone, type Backbone, type TaskSettings } from 'keplm/tasks';
import type { Run } from 'keplm/trainer';
import { adapterBackbone, type AdapterRequest } from '../k-adapter/backbone';
import { kBertBackbone, type KBertRequest } from '../k-bert/backbone';
import { lukeBackbone, type LukeRequest } from '../luke/backbone';
import { entityBertBackbone, type EntityBertRequest } from '../entity-bert/backbone';
import { speBackbone, type SpeRequest } from '../spe/backbone';

/** Which backbone to train, with the options of its own. */
export type BackboneRequest =
  { kind: 'plain' } | AdapterRequest | KBertRequest | SpeRequest | EntityBertRequest | LukeRequest;

/** What a run does not hold, and so is given afresh whenever it is used. */
export interface BackboneInputs extends JobControl {
  /** For a backbone that reads a graph. */
  store?: string;
}

export interface BackboneKind<Request> {
  /** Whether a model with this `config.json` has parts of this kind, and so is fine-tuned with them by default. */
  recognises?(config: Record<string, unknown>): boolean;
  /** Whether it reads `store` when it is loaded. */
  readsGraph?: boolean;
  /** For training, from a hub name, a folder or a run. `random` is for new parameters. */
  create(encoder: string, request: Request, random: Random, control: JobControl): Promise<Backbone>;
  /** From `run.settings.backbone` and the files that it saved. The run's values are then read into its parameters. */
  load(run: Run<TaskSettings>, inputs: BackboneInputs): Promise<Backbone>;
}

const BACKBONES: { [Kind in BackboneRequest['kind']]: BackboneKind<Extract<BackboneRequest, { kind: Kind }>> } = {
  adapters: adapterBackbone,
  'k-bert': kBertBackbone,
  luke: lukeBackbone,
  'entity-bert': entityBertBackbone,
  spe: speBackbone,
  plain: {
    create: async (encoder, _request, _random, control) => new PlainBackbone(await loadEncoder(encoder, control)),
    load: async (run, control) => new PlainBackbone(await loadEncoder(run.path('encoder'), control)),
  },
};

function kindOf(name: string): BackboneKind<BackboneRequest> {
  if (Object.hasOwn(BACKBONES, name)) return BACKBONES[name as BackboneRequest['kind']];
  throw new KgError('KG_UNSUPPORTED', `There is no backbone "${name}"`, 'Upgrade keplm');
}

async function ownBackboneOf(encoder: string, control: JobControl): Promise<BackboneRequest> {
  const config = await readEncoderConfig(encoder, control);
  const [kind = 'plain'] = Object.entries(BACKBONES).find(([, each]) => each.recognises?.(config)) ?? [];
  return { kind } as BackboneRequest;
}

/** With no request, the model is used with all the parts that it was pretrained with. */
export async function createBackbone(
  encoder: string,
  asked: BackboneRequest | undefined,
  random: Random,
  control: JobControl,
): Promise<Backbone> {
  const request = asked ?? (await ownBackboneOf(encoder, control));
  const backbone = await kindOf(request.kind).create(encoder, request, random, control);
  // It would no longer fit the layers under it.
  backbone.encoder.maskedLmHead = undefined;
  return backbone;
}

export async function loadBackbone(run: Run<TaskSettings>, inputs: BackboneInputs): Promise<Backbone> {
  const kind = kindOf(run.settings.backbone.kind);
  if (inputs.store !== undefined && !kind.readsGraph)
    throw new KgError('KG_USAGE', `The run at ${run.folder} reads no graph`, 'Leave out --store');
  return kind.load(run, inputs);
}
