import { lazy } from '../lazy';

export type { ExplorerServer, Report } from 'keplm/report';
export type { ReportOptions, WrittenReport } from './write-report';
export const writeReport = lazy(async () => (await import('./write-report')).writeReport);
export type { ServeOptions } from './serve';
export const serveExplorer = lazy(async () => (await import('./serve')).serveExplorer);
