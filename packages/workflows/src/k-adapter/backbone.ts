import type { JobControl } from 'keplm/core';
import { loadEncoder } from 'keplm/encoder';
import { PlainBackbone, type Backbone } from 'keplm/tasks';

export interface AdapterRequest {
  kind: 'adapters';
  /** Runs of `kg pretrain k-adapter`, or their adapter files. */
  adapters: string[];
  fusion?: 'concat' | 'sum';
}

export const adapterBackbone = {
  create: async (encoder: string, _request: AdapterRequest, _random: unknown, control: JobControl): Promise<Backbone> =>
    new PlainBackbone(await loadEncoder(encoder, control)),
  load: (): Promise<Backbone> => Promise.reject(new Error()),
};
