import type { Command } from 'commander';
import { KgError } from 'keplm/core';
import { compare, type Arm, type CompareOptions, type Comparison } from 'keplm/workflows';
import { positiveInteger, repeated } from '../arguments';
import { print, printable, table } from '../output';
import { trainingOptions } from '../training-options';
import { ENCODER_HELP } from './encoder';
import { withBackboneOptions, withFinetuningOptions, type BackboneFlags } from './finetune';

const EXAMPLES = `
Examples:
  kg compare tag --encoder bert-base-chinese --store hownet --train train.tsv --test test.tsv --out compare/ner
  kg compare type --encoder bert-base-uncased --encoder runs/kepler --arm F+L=bert-base-uncased,runs/f,runs/l \\
    --train train.json --valid dev.json --test test.json --out compare/typing`;

type Flags = CompareOptions & Pick<BackboneFlags, 'fusion'> & { arm?: string[] };

function armOf(text: string, fusion: Flags['fusion']): Arm {
  const [, name, list] = /^([^=]+)=([^,]+(?:,[^,]+)*)$/.exec(text) ?? [];
  if (!name) throw new KgError('KG_USAGE', `--arm cannot be "${text}"`, 'Write NAME=ENCODER, then ,ADAPTER for each');
  const [encoder, ...adapters] = list.split(',').map((part) => part.trim());
  return { name, encoder, backbone: adapters.length > 0 ? { kind: 'adapters', adapters, fusion } : undefined };
}

function showComparison({ metric, split, examples, seeds, arms, differences, verdict }: Comparison): string {
  const bounds = ['95% from', 'to'];
  const share = arms.find(({ knowledgeShare }) => knowledgeShare !== undefined)?.knowledgeShare;
  // A whole number would be shown without decimals.
  const fixed = (...values: number[]): string[] => values.map((value) => value.toFixed(4).padStart(7));
  return [
    table(
      ['', metric, ...bounds, ...seeds.map((seed) => `seed ${seed}`)],
      arms.map(({ name, mean, interval, scores }) => [name, ...fixed(mean, ...interval, ...scores)]),
    ),
    table(
      ['', 'difference', ...bounds, ''],
      differences.map((each) => [`${each.arm} − ${each.against}`, ...fixed(each.mean, ...each.interval), each.finding]),
    ),
    [
      split === 'test'
        ? `Scored on ${examples} test examples.`
        : `Scored on the ${examples} validation examples that also picked each model. Give --test or --test-share for others.`,
      ...(share === undefined ? [] : [`${(100 * share).toFixed(1)}% of them received knowledge.`]),
    ].join(' '),
    verdict.split('\n').map(printable).join('\n'),
  ].join('\n\n');
}

export function registerCompare(parent: Command): void {
  const command = parent
    .command('compare')
    .description('Run a task with a graph, without it and with a shuffled one, or over several encoders, and judge')
    .argument('<task>', 'a task of kg finetune')
    .option('--encoder <encoder>', `${ENCODER_HELP}. Without --store, repeat it; the first is the baseline`, repeated)
    .option('--arm <name=encoder,adapter…>', 'a further model, with any K-Adapter runs; may be repeated', repeated)
    .option('--seeds <n>', 'runs of each model, with seeds counted up from --seed (default: 5)', positiveInteger);
  withFinetuningOptions(withBackboneOptions(command))
    .addHelpText('after', EXAMPLES)
    .action(async (task: string) => {
      const { arm = [], fusion, ...options } = trainingOptions<Flags>(command, ['train']);
      const arms = arm.map((text) => armOf(text, fusion));
      if (fusion && !arms.some(({ backbone }) => backbone))
        throw new KgError('KG_USAGE', '--fusion joins adapters, and there is none', 'Give them in an --arm');
      print(command, await compare({ ...options, task, arms }), showComparison);
    });
}
