// Which of a benchmark folder's files to read, and in what order.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { InputError, SPLITS } from 'keplm/core';
import { DATA_EXTENSIONS, nameHints, plainName, textFileOrder } from './file-names';

export interface FolderPlan {
  triples: string[];
  texts: string[];
  /** Texts kept outside the folder for several graphs at once. Only those of this graph's ids are wanted. */
  sharedTexts: string[];
  /** Names the type ids in `sharedTexts`. */
  typeNames?: string;
  longTexts: string[];
  skipped: string[];
}

function filesIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  const paths = readdirSync(folder)
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  // `gunzip -k` leaves both forms of a file.
  return paths.filter((path) => !(/\.(gz|bz2)$/.test(path) && paths.includes(path.replace(/\.\w+$/, ''))));
}

function textFiles(paths: string[], language: string): string[] {
  const inLanguage = (path: string): boolean =>
    (/\.([a-z]{2})\.json$/.exec(plainName(path))?.[1] ?? language) === language;
  return paths
    .filter((path) => textFileOrder(path) >= 0 && inLanguage(path))
    .sort((a, b) => textFileOrder(a) - textFileOrder(b));
}

/** CoDEx keeps one set of texts for its three sizes: in the parent folder, or by kind and language in its repository. */
function codexTexts(folder: string, language: string): Pick<FolderPlan, 'sharedTexts' | 'typeNames'> {
  if (!/^codex-[sml]$/i.test(basename(resolve(folder)))) return { sharedTexts: [] };
  const places = [
    '..',
    '../../types',
    ...['entities', 'relations', 'types'].map((kind) => `../../${kind}/${language}`),
  ];
  const paths = places.flatMap((place) => filesIn(join(folder, place)));
  const typeNames = paths.find((path) => ['types.json', `types.${language}.json`].includes(plainName(path)));
  return { sharedTexts: textFiles(paths, language), typeNames };
}

/** Two training files mean two data sets, and merging them would put one's test answers in the other's training. */
export function requireOneDataSet(container: string, paths: string[]): void {
  const seen = new Map<string, string>();
  for (const path of paths) {
    const { split, negative } = nameHints(path);
    const other = seen.get(`${split} ${negative}`);
    if (split && other) {
      const problem = `both ${basename(other)} and ${basename(path)} hold the ${split} split`;
      throw new InputError({ file: container }, problem, 'Name the files that you want, one by one');
    }
    seen.set(`${split} ${negative}`, path);
  }
}

export function planFolder(folder: string, language: string): FolderPlan {
  const paths = filesIn(folder).filter((path) => !nameHints(path).ignorable);
  const data = paths.filter((path) => textFileOrder(path) < 0 && DATA_EXTENSIONS.has(nameHints(path).extension));
  const splitFiles = SPLITS.flatMap((split) => data.filter((path) => nameHints(path).split === split));
  requireOneDataSet(folder, splitFiles);
  // Beside split files, any other table may repeat the held-out triples.
  const triples = splitFiles.length > 0 ? splitFiles : data;
  const allTexts = textFiles(paths, language);
  const subfolders = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const inner = subfolders.map(({ name }) => join(folder, name)).find((path) => filesIn(path).some(isSplitFile));
  if (splitFiles.length === 0 && inner) {
    throw new InputError({ file: folder }, 'its graphs are in its subfolders', `Name one, such as ${inner}`);
  }
  if (triples.length + allTexts.length === 0) {
    const remedy = 'Name a folder that holds train.txt or train.tsv, or name the files themselves';
    throw new InputError({ file: folder }, 'this folder holds no graph files', remedy);
  }
  return {
    triples,
    texts: allTexts.filter((path) => !nameHints(path).long),
    longTexts: allTexts.filter((path) => nameHints(path).long),
    ...codexTexts(folder, language),
    skipped: paths.filter((path) => !triples.includes(path) && textFileOrder(path) < 0),
  };
}

const isSplitFile = (path: string): boolean => nameHints(path).split !== undefined;
