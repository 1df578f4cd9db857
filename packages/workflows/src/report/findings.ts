import type { Vocabulary } from 'keplm/core';
import type { Finding } from 'keplm/report';
import type { Audit, LeakRule, SplitAudit } from 'keplm/store';

const RULES_SHOWN = 5;

const HELD_OUT: [keyof SplitAudit, Finding['level'], string][] = [
  ['alsoInTrain', 'leak', 'Also in training'],
  ['givenAway', 'leak', 'Given away by one training triple'],
  ['pairInTrain', 'caution', 'Between two entities that training already links'],
  ['unseenEntity', 'caution', 'With an entity that training lacks'],
  ['unseenRelation', 'caution', 'With a relation that training lacks'],
];

const count = (value: number): string => value.toLocaleString('en-US');

/** The audit in words, the gravest first. What it did not find is left out. */
export function findingsOf(audit: Audit, relations: Vocabulary): Finding[] {
  const { valid, test, duplicates, rules } = audit;
  const findings: Finding[] = [];
  const add = (level: Finding['level'], what: string, amount: number): unknown =>
    amount > 0 && findings.push({ level, text: `${what}: ${count(amount)}.` });

  if (valid.triples + test.triples === 0)
    findings.push({ level: 'caution', text: 'Nothing is held out. kg split makes validation and test splits.' });
  for (const [key, level, what] of HELD_OUT) {
    const parts = Object.entries({ test, validation: valid })
      .filter(([, split]) => split[key] > 0)
      .map(([name, split]) => `${count(split[key])} of ${count(split.triples)} ${name} triples`);
    if (parts.length > 0) findings.push({ level, text: `${what}: ${parts.join(', and ')}.` });
  }
  add('leak', 'Triples in both validation and test', audit.validAlsoInTest);
  add('caution', 'Triples labelled false that are facts', valid.falseNegatives + test.falseNegatives);

  const ids = [...relations.ids];
  const nameOf = (id: string): string => `“${relations.names.get(ids.indexOf(id)) || id}”`;
  const inWords = ({ kind, premise, conclusion }: LeakRule): string =>
    kind === 'symmetric'
      ? `${nameOf(premise)} is symmetric`
      : `${nameOf(premise)} implies ${nameOf(conclusion)}${kind === 'inverse' ? ' the other way' : ''}`;
  for (const rule of rules.slice(0, RULES_SHOWN))
    findings.push({ level: 'note', text: `${inWords(rule)} in ${Math.round(100 * rule.confidence)}% of its facts.` });
  add('note', 'Further such rules, which kg audit lists', rules.length - RULES_SHOWN);
  add('note', 'Repeated rows, dropped on import', duplicates.train + duplicates.valid + duplicates.test);
  add('note', 'Facts from an entity to itself', audit.selfLoops);
  const order = ['leak', 'caution', 'note'];
  return findings.sort((a, b) => order.indexOf(a.level) - order.indexOf(b.level));
}
