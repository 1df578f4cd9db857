import type { Command } from 'commander';
import { registerContrastive, registerKepler } from './kepler';
import { registerDkplm } from './dkplm';
import { registerKAdapter } from './k-adapter';
import { registerKgBert } from './kg-bert';
import { registerMlm } from './mlm';
import { registerLuke } from './luke';
import { registerErica } from './erica';
import { registerCofee } from './cofee';
import { registerEntityBert } from './entity-bert';
import { registerSpe } from './spe';
import { registerKgplm } from './kgplm';

export function registerPretrain(program: Command): void {
  const pretrain = program.command('pretrain').description('Train a text encoder on text or on a knowledge graph');
  for (const register of [
    registerMlm,
    registerKepler,
    registerContrastive,
    registerKgBert,
    registerDkplm,
    registerKAdapter,
    registerLuke,
    registerErica,
    registerCofee,
    registerEntityBert,
    registerSpe,
    registerKgplm,
  ])
    register(pretrain);
}
