import { lazy } from '../lazy';

export { addressOfGraph, isAddress } from './address';

export type { GraphSummary, WrittenVectors } from 'keplm/store-neo4j';
export type { CopyOptions } from './copy-graph';
export const copyGraph = lazy(async () => (await import('./copy-graph')).copyGraph);

export type { ImportNeo4jOptions } from './manage-graphs';
export const listGraphs = lazy(async () => (await import('./manage-graphs')).listGraphs);
export const dropGraph = lazy(async () => (await import('./manage-graphs')).dropGraph);
export const repairGraph = lazy(async () => (await import('./manage-graphs')).repairGraph);
export const importNeo4j = lazy(async () => (await import('./manage-graphs')).importNeo4j);

export type { ExportedNeo4j, ExportNeo4jOptions } from './export-files';
export const exportNeo4j = lazy(async () => (await import('./export-files')).exportNeo4j);

export type { WriteLinksOptions, WriteVectorsOptions, WrittenLinks } from './write-back';
export const writeVectors = lazy(async () => (await import('./write-back')).writeVectors);
export const writeLinks = lazy(async () => (await import('./write-back')).writeLinks);
