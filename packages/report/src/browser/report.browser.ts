import type { Report } from '../report-data';
import { h, masthead } from './dom';
import { curvesSection } from './report/curves';
import { mapsSection } from './report/maps';
import { rankingSections } from './report/ranking';
import { runsSection } from './report/runs';
import { colored } from './report/chart';
import { storeSection } from './report/store';

const report = JSON.parse(document.getElementById('report')!.textContent) as Report;
const runs = colored(report.runs);
const parts = Object.entries({
  Store: report.stores.map(storeSection),
  Runs: runsSection(runs),
  Ranking: rankingSections(runs),
  Curves: curvesSection(runs),
  Maps: mapsSection(runs),
}).filter(([, sections]) => sections.length > 0);

document.body.append(
  masthead(
    'report',
    h(
      'nav',
      '',
      parts.map(([name]) => h('a', { href: `#${name.toLowerCase()}` }, name)),
    ),
  ),
  h(
    'main',
    '',
    parts.map(([name, sections]) => h('div', { className: 'stack', id: name.toLowerCase() }, sections)),
  ),
);
