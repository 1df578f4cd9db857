import type { Command } from 'commander';
import { auditGraph, type Audit } from 'keplm/workflows';
import { print, table } from '../output';
import { storeCommand } from './query';

const RULES_SHOWN = 20;

const FINDINGS: Record<keyof Audit['test'], string> = {
  triples: 'triples',
  alsoInTrain: 'also in train',
  unseenEntity: 'with an entity not in train',
  unseenRelation: 'with a relation not in train',
  mirrorInTrain: 'whose mirror is in train',
  pairInTrain: 'whose two entities are linked in train',
  givenAway: 'given away by train or a rule',
  falseNegatives: 'labelled false, but a fact',
};

function showAudit({ valid, test, duplicates, selfLoops, validAlsoInTest, rules }: Audit): string {
  const keys = Object.keys(FINDINGS) as (keyof typeof FINDINGS)[];
  const whole = [
    ...Object.entries(duplicates).map(([split, rows]) => [`repeated ${split} rows, dropped on import`, rows]),
    ['self-loops', selfLoops],
    ['in both valid and test', validAlsoInTest],
  ];
  const ruleRows = rules
    .slice(0, RULES_SHOWN)
    .map(({ kind, confidence, givesAway, premise, conclusion }) => [
      kind,
      confidence.toFixed(2),
      givesAway.valid,
      givesAway.test,
      premise,
      conclusion,
    ]);
  return [
    table(
      ['', 'valid', 'test'],
      keys.map((key) => [FINDINGS[key], valid[key], test[key]]),
    ),
    table(['', 'count'], whole),
    rules.length === 0
      ? 'No relation is symmetric, or the inverse or duplicate of another.'
      : table(['rule', 'confidence', 'valid', 'test', 'from', 'to'], ruleRows),
    ...(rules.length > RULES_SHOWN ? [`The first ${RULES_SHOWN} of ${rules.length} rules: --json has all.`] : []),
  ].join('\n\n');
}

export function registerAudit(program: Command): void {
  const description = 'Find duplicates, overlap between splits, leaked answers and unseen entities';
  storeCommand(program, 'audit', description, 'kg audit --store graph').action(async (options, command) =>
    print(command, await auditGraph(options), showAudit),
  );
}
