import { KgError, type JobControl } from 'keplm/core';
import { EntityVocabulary, isLuke, loadLuke, LukeBackbone } from 'keplm/zoo';
import type { BackboneKind } from '../tasks/backbones';

export interface LukeRequest {
  kind: 'luke';
}

/** A task shows the model only hidden entities, so the rest of a table that may take 500 MB is left behind. */
const open = async (encoder: string, control: JobControl): Promise<LukeBackbone> =>
  new LukeBackbone(await loadLuke(encoder, control, EntityVocabulary.BARE));

export const lukeBackbone: BackboneKind<LukeRequest> = {
  recognises: isLuke,
  create: (encoder, _request, _random, control) => open(encoder, control),
  async load(run, { store, ...control }) {
    if (store !== undefined)
      throw new KgError('KG_USAGE', `The run at ${run.folder} reads no graph`, 'Leave out --store');
    return open(run.path('encoder'), control);
  },
};
