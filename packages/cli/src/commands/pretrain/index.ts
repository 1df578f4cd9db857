import type { Command } from 'commander';
import { registerContrastive, registerKepler } from './kepler';
import { registerDkplm } from './dkplm';
import { registerKAdapter } from './k-adapter';
import { registerKgBert } from './kg-bert';
import { registerMlm } from './mlm';

export function registerPretrain(program: Command): void {
  const pretrain = program.command('pretrain').description('Train a text encoder on text or on a knowledge graph');
  for (const register of [
    registerMlm,
    registerKepler,
    registerContrastive,
    registerKgBert,
    registerDkplm,
    registerKAdapter,
  ])
    register(pretrain);
}
