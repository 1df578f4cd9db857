import { loadEncoder } from 'keplm/encoder';
import { SpanBackbone } from 'keplm/tasks';
import type { BackboneKind } from '../tasks/backbones';
import { hasSpanEncoders, readSpanEncoders } from './encoders-file';

export interface SpeRequest {
  kind: 'spe';
}

/** The span encoders become part of the joint task's head, so a run has no more need of their file. */
export const speBackbone: BackboneKind<SpeRequest> = {
  recognises: hasSpanEncoders,

  async create(source, _request, _random, control) {
    const encoder = await loadEncoder(source, control);
    return new SpanBackbone(encoder, await readSpanEncoders(source, encoder, control));
  },

  load: async (run, control) => new SpanBackbone(await loadEncoder(run.path('encoder'), control)),
};
