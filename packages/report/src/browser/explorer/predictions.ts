import type { Card, Overview, PredictedLinks } from '../../explorer-api';
import { card, decimal, h, table, type Child } from '../dom';
import { ask, entityLink, load } from './api';
import { labelled } from './controls';

function candidateTable({ candidates, reranked }: PredictedLinks): Child {
  return [
    table(
      { '#': 'text', Candidate: 'text', Score: 'number' },
      candidates.map((candidate, at) => [
        h('span', 'soft', `${at + 1}`),
        [entityLink(candidate, ''), ' ', candidate.known && h('span', 'chip', 'known')],
        decimal(candidate.score),
      ]),
    ),
    reranked && h('p', 'soft', `The best of ${reranked}, in a new order.`),
  ];
}

export function predictionsCard(entity: Card, runs: Overview['runs']): HTMLElement {
  const option = (value: string, label: string): HTMLElement => h('option', { value }, label);
  const names = new Map(runs.flatMap(({ relations }) => relations.map(({ id, name }) => [id, name])));
  const sorted = [...names].sort(([, a], [, b]) => a.localeCompare(b));
  const relation = h(
    'select',
    { name: 'relation' },
    sorted.map(([id, name]) => option(id, name)),
  );
  const side = h('select', { name: 'side' }, option('head', 'tails'), option('tail', 'heads'));
  const includeKnown = h('input', { type: 'checkbox', checked: true });
  const usual = entity.facts.find((fact) => names.has(fact.relation));
  if (usual) [relation.value, side.value] = [usual.relation, usual.direction === 'out' ? 'head' : 'tail'];

  const question = h('p', 'question');
  const lists = runs.map(() => h('div', ''));
  function predict(): void {
    const ends = side.value === 'head' ? [entity.name, '?'] : ['?', entity.name];
    question.textContent = ends.join(`  →  ${names.get(relation.value)}  →  `);
    const query = { [side.value]: entity.id, relation: relation.value, includeKnown: includeKnown.checked };
    runs.forEach(({ run }, at) => load(lists[at], ask('predict', { ...query, run }).then(candidateTable)));
  }
  predict();
  return card(
    'Predicted links',
    'Scores compare within a run, not between runs.',
    h(
      'div',
      { className: 'row', onchange: predict },
      labelled('Find', side),
      labelled('of', relation),
      labelled(includeKnown, 'with known answers'),
    ),
    question,
    h(
      'div',
      'columns',
      runs.map(({ run, method }, at) =>
        h('div', '', h('p', 'clip', h('b', '', run), ' ', h('span', 'soft', method)), lists[at]),
      ),
    ),
  );
}
