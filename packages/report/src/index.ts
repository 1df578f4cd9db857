export type * from './explorer-api';
export type * from './report-data';
export { renderReport } from './report-page';
export { startServer, type ExplorerServer } from './server';
