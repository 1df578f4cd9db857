import type { JobControl, Random } from 'keplm/core';
import { loadEncoder } from 'keplm/encoder';
import type { Backbone, TaskSettings } from 'keplm/tasks';
import type { Run } from 'keplm/trainer';
import { Adapter, AdapterBackbone, type AdapterBackboneSettings, type AdapterFusion } from 'keplm/zoo';
import { adapterName, loadFrozenAdapters } from './adapter-runs';

export interface AdapterRequest {
  kind: 'adapters';
  /** Runs of `kg pretrain k-adapter`, or their adapter files. */
  adapters: string[];
  /** `concat` by default. */
  fusion?: AdapterFusion;
}

/** The adapters are frozen and the encoder is trained. The run holds the adapters' weights, so it outlives their files. */
export const adapterBackbone = {
  async create(source: string, request: AdapterRequest, random: Random, control: JobControl): Promise<Backbone> {
    const encoder = await loadEncoder(source, control);
    const adapters = await loadFrozenAdapters(request.adapters, encoder);
    return new AdapterBackbone(encoder, adapters, request.fusion).startFusion(random);
  },

  async load(run: Run<TaskSettings>, control: JobControl): Promise<Backbone> {
    const encoder = await loadEncoder(run.path('encoder'), control);
    const { adapters: shapes, fusion } = run.settings.backbone as AdapterBackboneSettings;
    const adapters = shapes.map((shape, at) => new Adapter(adapterName(at), encoder.bert.config, shape));
    return new AdapterBackbone(encoder, adapters, fusion);
  },
};
