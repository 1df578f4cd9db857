export * from './shared';
export * from './k-bert';
export * from './dkplm';
export * from './k-adapter';
