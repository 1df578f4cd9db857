import type { JobControl } from 'keplm/core';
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
  load: (run, control) => open(run.path('encoder'), control),
};
