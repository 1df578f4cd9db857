export { adminFiles, type AdminFiles } from './admin-files';
export type { ServerOptions } from './connection';
export { withForeignGraph, type ForeignMapping } from './foreign';
export type { GraphOptions } from './graph-state';
export { dropGraph, listGraphs, repairGraph, type DropOptions, type GraphSummary } from './manage';
export { openNeo4jStore } from './neo4j-store';
export * from './write-back';
