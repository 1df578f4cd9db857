import { once } from 'node:events';
import { Option, type Command } from 'commander';
import { embedTexts, initEncoder, type NewEncoder } from 'keplm/workflows';
import { positiveInteger, wholeNumber } from '../arguments';
import { interruptibleJob, terminalReporter } from '../job';
import { print, printable } from '../output';
import { withDeviceOptions } from '../training-options';

export const ENCODER_HELP = 'a hub name, a Hugging Face folder or a run';

export const poolOption = (): Option =>
  new Option('--pool <how>', "a text's vector: the mean of its tokens (the default), or the first").choices([
    'mean',
    'cls',
  ]);

const showNewEncoder = ({ encoder, layers, hidden, vocabulary, parameters }: NewEncoder): string =>
  `${printable(encoder)} holds an untrained encoder: ${layers} layers of width ${hidden}, ${vocabulary} tokens, ${parameters.toLocaleString('en-US')} parameters.`;

/** A vector at a time, since all together can be longer than a string may be. Nine digits give a float32 exactly. */
async function printVectors(vectors: Float32Array[], json: boolean): Promise<void> {
  const { stdout } = process;
  if (json) stdout.write('[');
  for (const [index, vector] of vectors.entries()) {
    const numbers = Array.from(vector, (value) => value.toPrecision(9));
    const line = json ? `${index > 0 ? ',' : ''}[${numbers.join()}]` : `${numbers.join('\t')}\n`;
    if (!stdout.write(line)) await once(stdout, 'drain');
  }
  if (json) stdout.write(']\n');
}

export function registerEncoder(program: Command): void {
  program
    .command('init-encoder')
    .description('Make a small untrained encoder, with a vocabulary learned from your text')
    .requiredOption('--out <folder>', 'the Hugging Face folder to write')
    .option('--store <store>', "learn the vocabulary from this graph's names and descriptions")
    .option('--corpus <file>', 'or from this text, a document a line')
    .option('--layers <n>', 'transformer layers (default: 2)', positiveInteger)
    .option('--hidden <n>', 'the width of each (default: 128)', positiveInteger)
    .option('--vocabulary <n>', 'the most tokens (default: 8,000)', positiveInteger)
    .option('--seed <n>', 'the same seed gives the same weights (default: 0)', wholeNumber)
    .addHelpText('after', '\nExample:\n  kg init-encoder --store graph --out encoders/small')
    .action(async (options, command) =>
      print(command, await initEncoder({ ...options, reporter: terminalReporter }), showNewEncoder),
    );

  const embed = program
    .command('embed')
    .description('Print a vector for each line of a file')
    .requiredOption('--encoder <encoder>', ENCODER_HELP)
    .requiredOption(
      '--texts <file>',
      'a text a line, a table with a text column, JSON records, or - for standard input',
    )
    .option('--encoding <name>', 'of that file (default: utf-8)')
    .addOption(poolOption())
    .option(
      '--max-length <tokens>',
      'cut each text to this many tokens (default: read a long text in parts, and average them)',
      positiveInteger,
    );
  withDeviceOptions(embed)
    .addHelpText('after', '\nExample:\n  kg embed --encoder sentence-transformers/all-MiniLM-L6-v2 --texts lines.txt')
    .action(async (options) =>
      printVectors(await embedTexts({ ...options, ...interruptibleJob() }), embed.optsWithGlobals().json),
    );
}
