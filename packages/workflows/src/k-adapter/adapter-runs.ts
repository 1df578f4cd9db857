import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { KgError } from 'keplm/core';
import type { Encoder } from 'keplm/encoder';
import { Run, RUN_FILES } from 'keplm/trainer';
import { freezeModule, loadAdapter, type Adapter } from 'keplm/zoo';
import { RUN_KIND, trainsAdapter, type KAdapterSettings } from './settings';

export const adapterFileOf = (run: string): string => join(run, RUN_FILES.adapter);

/** Begins the names of its parameters. */
export const adapterName = (index: number): string => `adapters.${index}`;

async function findAdapter(path: string): Promise<string> {
  const remedy = 'Give --adapter a run of kg pretrain k-adapter, or its adapter.safetensors';
  if (!existsSync(path)) throw new KgError('KG_NOT_FOUND', `There is no adapter at ${path}`, remedy);
  if (!statSync(path).isDirectory()) return path;
  const { manifest, settings } = await Run.open<KAdapterSettings>(path);
  if (manifest.kind !== RUN_KIND)
    throw new KgError('KG_MISMATCH', `The run at ${path} trained ${manifest.kind}, not an adapter`, remedy);
  if (!trainsAdapter(settings)) {
    const problem = `The run at ${path} is the ${settings.control} control, which has no adapter`;
    throw new KgError('KG_MISMATCH', problem, settings.control === 'multi-task' ? 'Give it as --encoder' : remedy);
  }
  if (existsSync(adapterFileOf(path))) return adapterFileOf(path);
  throw new KgError('KG_NOT_FOUND', `The run at ${path} has no adapter yet`, 'Continue its training with --resume');
}

/** Each path is a run or an adapter's file. */
export async function loadFrozenAdapters(paths: readonly string[], { bert }: Encoder): Promise<Adapter[]> {
  const adapters: Adapter[] = [];
  for (const path of paths) {
    const { adapter } = await loadAdapter(await findAdapter(path), bert, adapterName(adapters.length));
    freezeModule(adapter);
    adapters.push(adapter);
  }
  return adapters;
}
