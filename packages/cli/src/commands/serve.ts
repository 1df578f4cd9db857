import { once } from 'node:events';
import type { Command } from 'commander';
import { serveExplorer, type ServeOptions } from 'keplm/workflows';
import { wholeNumber } from '../arguments';
import { interruptibleJob, terminalReporter } from '../job';
import { print } from '../output';
import { withDeviceOptions } from '../training-options';
import { storeCommand } from './query';

export function registerServe(program: Command): void {
  const description = 'Explore a store in a browser, read-only and from this machine only';
  const command = storeCommand(program, 'serve', description, 'kg serve --store graph runs/complex')
    .argument('[run...]', 'runs whose predicted links to show')
    .option('--port <n>', 'on 127.0.0.1; 0 takes any free one (default: 7413)', wholeNumber);
  withDeviceOptions(command).action(async (runs: string[], flags: ServeOptions) => {
    const { url, close } = await serveExplorer({ ...flags, runs, reporter: terminalReporter });
    const { signal } = interruptibleJob();
    print(command, { url }, () => `The explorer is at ${url}\nPress Ctrl-C to stop it.`);
    await once(signal, 'abort');
    await close();
  });
}
