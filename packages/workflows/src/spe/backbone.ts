import type { BackboneKind } from '../tasks/backbones';

export interface SpeRequest {
  kind: 'spe';
}

// PLACEHOLDER
export const speBackbone = {} as BackboneKind<SpeRequest>;
