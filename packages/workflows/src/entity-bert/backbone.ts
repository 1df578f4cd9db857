import type { BackboneKind } from '../tasks/backbones';

export interface EntityBertRequest {
  kind: 'entity-bert';
}

// PLACEHOLDER
export const entityBertBackbone = {} as BackboneKind<EntityBertRequest>;
