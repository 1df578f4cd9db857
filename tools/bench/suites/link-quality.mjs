// Precision and recall against Wikipedia's own links, on pages that gave the linker no alias, count or fact.
import { join } from 'node:path';
import { Random, indexGraph } from '../../../dist/core.js';
import { LINK_COUNT, Linker, Redirects, graphOfCorpus, readDocuments } from '../../../dist/corpus.js';

/** The scored pages fall into folds, each linked with the graph of every page outside it. */
const FOLDS = 5;

async function linkersOf(pages, redirects) {
  const records = [];
  for await (const record of graphOfCorpus(() => pages, redirects)) records.push(record);
  const texts = records.filter((record) => 'id' in record);
  const graph = indexGraph({
    train: records.filter((record) => 'head' in record),
    entities: texts.filter((t) => t.name),
  });
  const counts = records.filter(({ relation }) => relation === LINK_COUNT);
  return { counted: Linker.fromGraph(graph, texts, counts), plain: Linker.fromGraph(graph, texts) };
}

/** Editors link an entity once a page, so a page's entities are scored as well as its exact spans. */
function tally(sums, page, found, linker) {
  const idOf = ({ entities }, { entity }) => entities[entity].id;
  const anchors = new Map(page.mentions.map((own) => [`${own.start} ${own.end}`, idOf(page, own)]));
  const [linked, ours] = [page, found].map(({ entities }) => new Set(entities.map(({ id }) => id)));
  // No page links to itself.
  ours.delete(page.title);
  const onAnchors = found.mentions.filter(({ start, end }) => anchors.has(`${start} ${end}`));
  const isNamed = ({ start, end, entity }) =>
    linker.candidates(page.text.slice(start, end)).includes(linker.indexOf(page.entities[entity].id));
  const counts = {
    anchors: anchors.size,
    namedAnchors: page.mentions.filter(isNamed).length,
    mentions: found.mentions.length,
    confirmedMentions: found.mentions.filter((own) => linked.has(idOf(found, own)) || idOf(found, own) === page.title)
      .length,
    onAnchors: onAnchors.length,
    rightMentions: onAnchors.filter((own) => anchors.get(`${own.start} ${own.end}`) === idOf(found, own)).length,
    linkedEntities: linked.size,
    knownEntities: [...linked].filter((id) => linker.indexOf(id) >= 0).length,
    entities: ours.size,
    rightEntities: [...ours].filter((id) => linked.has(id)).length,
  };
  for (const [name, count] of Object.entries(counts)) sums[name] = (sums[name] ?? 0) + count;
}

export default async function run({ dataDir }) {
  const dump = join(dataDir, 'wikipedia-xml');
  const redirects = await Redirects.read(dump);
  const pages = [];
  for await (const page of readDocuments(dump)) pages.push(redirects.follow(page));
  new Random(0).shuffle(pages);
  // The linker's thresholds were chosen on the first third, which KG_TUNE=1 scores instead.
  const third = Math.round(pages.length / 3);
  const scored = process.env.KG_TUNE ? pages.slice(0, third) : pages.slice(third);
  const sums = { defaults: {}, 'names only': {}, 'common words too': {} };
  for (let fold = 0; fold < FOLDS; fold++) {
    const held = scored.filter((_, at) => at % FOLDS === fold);
    const { counted, plain } = await linkersOf(
      pages.filter((page) => !held.includes(page)),
      redirects,
    );
    for (const page of held) {
      tally(sums.defaults, page, counted.link(page.text), counted);
      tally(sums['names only'], page, plain.link(page.text), plain);
      tally(sums['common words too'], page, counted.link(page.text, { commonWords: true }), counted);
    }
  }
  const shares = {
    'span precision': ['rightMentions', 'mentions'],
    'mentions whose entity the page links, or is about': ['confirmedMentions', 'mentions'],
    'span recall': ['rightMentions', 'anchors'],
    'span recall, of anchors whose alias is known': ['rightMentions', 'namedAnchors'],
    'right entity, where the span is an anchor': ['rightMentions', 'onAnchors'],
    'entity precision by page': ['rightEntities', 'entities'],
    'entity recall by page': ['rightEntities', 'linkedEntities'],
    'entity recall by page, of entities in the graph': ['rightEntities', 'knownEntities'],
  };
  return [
    { work: `anchors in ${scored.length} pages`, unit: '', ours: sums.defaults.anchors },
    ...Object.entries(sums).flatMap(([setting, sum]) =>
      Object.entries(shares).map(([name, [part, whole]]) => ({
        work: `${setting}: ${name}`,
        unit: '%',
        ours: (100 * sum[part]) / sum[whole],
      })),
    ),
  ];
}
