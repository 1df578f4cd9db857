import type { JobControl } from 'keplm/core';
import { loadEncoder } from 'keplm/encoder';
import { ENTITY_BERT, EntityBertBackbone, readEntityAttention } from 'keplm/zoo';
import type { BackboneKind } from '../tasks/backbones';

export interface EntityBertRequest {
  kind: 'entity-bert';
}

export const isEntityBert = (config: Record<string, unknown>): boolean => config.keplm_parts === ENTITY_BERT;

async function open(source: string, control: JobControl): Promise<EntityBertBackbone> {
  const encoder = await loadEncoder(source, control);
  return new EntityBertBackbone(encoder, (await readEntityAttention(source, encoder.bert, control)).install());
}

export const entityBertBackbone: BackboneKind<EntityBertRequest> = {
  recognises: isEntityBert,
  create: (source, _request, _random, control) => open(source, control),
  load: (run, control) => open(run.path('encoder'), control),
};
