import { h, masthead, type Child } from './dom';
import { ask, load } from './explorer/api';
import { entityView } from './explorer/entity';
import { longTailView } from './explorer/long-tail';
import { overviewView } from './explorer/overview';
import { searchBox } from './explorer/search';
import { sentenceView } from './explorer/sentence';
import type { Overview } from '../explorer-api';

const TABS = { '': 'Overview', 'long-tail': 'Long tail', sentence: 'Sentence' };

const tabs = Object.entries(TABS).map(([view, label]) => ({ view, link: h('a', { href: `#${view}` }, label) }));
const main = h('main', '');
let overview: Overview | undefined;

async function render(view: string, query: URLSearchParams): Promise<Child> {
  if (view === 'long-tail') return longTailView(query);
  if (!overview || view === '') overview = await ask('overview', {});
  if (view === 'entity') return entityView(query.get('id') ?? '', overview.runs);
  return view === 'sentence' ? sentenceView(query, overview) : overviewView(overview);
}

function navigate(): void {
  const [current] = location.hash.slice(1).split('?', 1);
  for (const { view, link } of tabs) link.ariaCurrent = view === current ? 'page' : null;
  load(main, render(current, new URLSearchParams(location.hash.slice(1 + current.length))));
  if (current === 'entity') scrollTo(0, 0);
}

document.body.append(
  masthead(
    'explorer',
    searchBox(),
    h(
      'nav',
      '',
      tabs.map(({ link }) => link),
    ),
  ),
  main,
);
addEventListener('hashchange', navigate);
navigate();
