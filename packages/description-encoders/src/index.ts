export { EntityTexts, type TextSources } from './entity-texts';
export { EntityVectors } from './kepler/entity-vectors';
export { keplerMemory } from './kepler/memory';
export { keplerMethod, type KeplerParts } from './kepler/method';
export { checkKeplerSettings, defaultKeplerSettings, USUAL_MAX_LENGTH, type KeplerSettings } from './kepler/settings';
export { SubgraphSampler } from './subgraph-sampler';
export { TripleIndex } from './triple-index';
export * from './kg-bert';
