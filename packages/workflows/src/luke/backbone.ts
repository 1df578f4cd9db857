import type { BackboneKind } from '../tasks/backbones';

export interface LukeRequest {
  kind: 'luke';
}

// PLACEHOLDER
export const lukeBackbone = {} as BackboneKind<LukeRequest>;
