import type { Command } from 'commander';
import { formatBytes } from 'keplm/core';
import { exportOnnx } from 'keplm/workflows';
import { terminalReporter } from '../job';
import { print, printable } from '../output';
import { ENCODER_HELP } from './encoder';
import { exportCommand } from './export';

export function registerExportOnnx(program: Command): void {
  exportCommand(program)
    .command('onnx')
    .description('Write an encoder as an ONNX file, for any batch size and length')
    .requiredOption('--encoder <encoder>', ENCODER_HELP)
    .requiredOption('--out <file>', 'the file to write')
    .option('--overwrite', 'replace the file if it exists')
    .addHelpText('after', '\nExample:\n  kg export onnx --encoder runs/kepler --out encoder.onnx')
    .action(async (options, command: Command) =>
      print(
        command,
        await exportOnnx({ ...options, reporter: terminalReporter }),
        ({ file, bytes, inputs, maxLength }) =>
          `Wrote ${printable(file)} (${formatBytes(bytes)}). It takes ${inputs.join(', ')}, of up to ${maxLength} tokens a row.`,
      ),
    );
}
