import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const root = join(__dirname, '../..');
const manual = readdirSync(join(root, 'docs')).filter((file) => file.endsWith('.md'));
const pages = ['README.md', 'CHANGELOG.md', ...manual.map((file) => `docs/${file}`)];

const proseOf = (file) => readFileSync(file, 'utf8').replace(/^```[^]*?^```$/gm, '');
/** As GitHub makes them. */
const anchorsOf = (file) =>
  Array.from(proseOf(file).matchAll(/^#+ (.*)$/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function linksOf(page) {
  const file = join(root, page);
  const prose = proseOf(file).replace(/`[^`\n]*`/g, 'code');
  return Array.from(prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g), ([link, path, anchor]) => ({
    link,
    target: path ? join(dirname(file), path) : file,
    anchor,
  }));
}

it.each(pages)('%s links only to files and headings that exist', (page) => {
  const broken = linksOf(page).filter(
    ({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken.map(({ link }) => link)).toEqual([]);
});

it('leads to every page of the manual from the README or the table of the zoo', () => {
  const reached = new Set(['README.md', 'docs/zoo.md'].flatMap(linksOf).map(({ target }) => target));
  expect(manual.filter((file) => !reached.has(join(root, 'docs', file)))).toEqual([]);
});
