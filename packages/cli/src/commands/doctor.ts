import type { Command } from 'commander';
import { formatBytes } from 'keplm/core';
import { checkDevices, type DeviceCheck } from 'keplm/workflows';
import { terminalReporter } from '../job';
import { print, printable, table } from '../output';

function showCheck({ node, platform, processor, cores, memoryBytes, devices }: DeviceCheck): string {
  const rows = devices.map((device) =>
    device.works
      ? [device.name, 'yes', device.gflops.toFixed(1).padStart('GFLOP/s'.length), device.description]
      : [device.name, 'no', '', device.problem],
  );
  const remedies = devices.flatMap((device) =>
    !device.works && device.remedy ? [printable(`For ${device.name}: ${device.remedy}`)] : [],
  );
  return [
    `Node ${node} on ${platform}, ${cores} cores of ${processor}, ${formatBytes(memoryBytes)} of memory.`,
    table(['device', 'works', 'GFLOP/s', ''], rows),
    ...(remedies.length > 0 ? [remedies.join('\n')] : []),
  ].join('\n\n');
}

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description('Say which devices work here, how fast they multiply matrices, and how to get the others')
    .addHelpText('after', '\nExample:\n  kg doctor')
    .action(async (_, command) => print(command, await checkDevices({ reporter: terminalReporter }), showCheck));
}
