import type { Overview, Sentence, TreeWord } from '../../explorer-api';
import { card, fill, h, table, type Child } from '../dom';
import { ask, entityLink, load, route } from './api';
import { form, labelled } from './controls';

function markedText({ text, mentions }: Sentence): HTMLElement {
  const pieces = mentions.map(({ start, end, id, name }, at) => [
    text.slice(mentions[at - 1]?.end ?? 0, start),
    Object.assign(entityLink({ id, name }, 'mention'), { textContent: text.slice(start, end) }),
  ]);
  return h('p', 'marked', pieces, text.slice(mentions.at(-1)?.end ?? 0));
}

const word = ({ text, position }: TreeWord): HTMLElement => h('span', 'word', text, h('sub', '', `${position}`));

/** The trunk from left to right, with each mention's facts hanging under it. */
function treeDrawing({ trunk, branches }: Sentence['tree']): HTMLElement {
  const columns: HTMLElement[] = [];
  for (let at = 0; at < trunk.length;) {
    const own = branches.filter(({ start }) => start === at);
    const words = trunk.slice(at, (at = own[0]?.end ?? at + 1)).map(word);
    const stem =
      own.length > 0
        ? h('a', { className: 'stem subject', href: route('entity', { id: own[0].entity }) }, words)
        : h('span', 'stem', words);
    const twigs = own.map(({ relation, tail }) =>
      h('div', 'branch', h('span', 'soft', relation.map(word)), tail.map(word)),
    );
    columns.push(h('div', '', h('div', 'trunk', stem), twigs));
  }
  return h('div', 'tree', columns);
}

function show(sentence: Sentence): Child {
  const { mentions, facts, tree } = sentence;
  return [
    card(
      'Linked entities',
      mentions.length === 0 && 'The store knows no name in this text.',
      markedText(sentence),
      facts.length > 0 &&
        table(
          { Head: 'text', 'Linked in the store by': 'text', Tail: 'text' },
          facts.map(({ head, relationName, tail }) => [entityLink(head, ''), relationName, entityLink(tail, '')]),
        ),
    ),
    card(
      'K-BERT tree',
      tree.branches.length === 0
        ? 'No word here is the subject of a fact, so K-BERT would read the text as it is.'
        : 'Each fact is seen only by the mention that it hangs on. The numbers are soft positions, counted here in words; a model counts its own tokens.',
      treeDrawing(tree),
    ),
  ];
}

export function sentenceView(query: URLSearchParams, { hubs }: Overview): Child {
  const text = query.get('text') ?? '';
  const placeholder = hubs.length > 1 ? `Such as: ${hubs[0].name} and ${hubs[1].name}` : '';
  const input = h('input', {
    className: 'wide',
    value: text,
    placeholder,
    maxLength: 1000,
    required: true,
    ariaLabel: 'Sentence',
  });
  const commonWords = query.get('commonWords') !== 'false';
  const everyday = h('input', { type: 'checkbox', checked: commonWords });
  const result = h('div', 'stack');
  async function link(): Promise<Child> {
    // The server holds each answer back for a moment, so this asks no more often than that.
    for (;;) {
      const answer = await ask('sentence', { text, commonWords });
      if (!('indexing' in answer)) return show(answer);
      if (!result.isConnected) return [];
      fill(
        result,
        card("Reading the store's names", 'This is done once.', h('progress', { value: answer.indexing.share })),
      );
    }
  }
  return [
    h('h2', '', 'A sentence'),
    card(
      'Link a text',
      'Finds its entities, and the facts that K-BERT would add to it.',
      form(
        () => (location.hash = route('sentence', { text: input.value, commonWords: everyday.checked })),
        input,
        labelled(everyday, 'everyday words too'),
        h('button', 'primary', 'Link'),
      ),
    ),
    text !== '' && load(result, link()),
  ];
}
