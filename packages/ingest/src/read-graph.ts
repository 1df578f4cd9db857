import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { type GraphBatch, type JobControl, KgError, type Split, silentReporter } from 'keplm/core';
import { isTar, tarMembers } from './archive';
import { type BadRowHandler, type RejectedRow, stopAtBadRow } from './bad-row';
import { type Bytes, STANDARD_INPUT, decompress, noSuchFile, storedBytes } from './byte-source';
import type { ReadContext } from './collector';
import { nameHints } from './file-names';
import { type FolderPlan, planFolder } from './folder';
import { type Format, READERS, TEXT_READERS } from './formats';
import { columnNames } from './formats/table';
import { parseFormat, recognise, recogniseAliases, recogniseDescriptions } from './recognise';
import { SharedTexts } from './shared-texts';
import { TextFile, displayName } from './text-file';

export interface ReadOptions
  extends JobControl, Pick<ReadContext, 'columns' | 'header' | 'separator' | 'linkValues' | 'keepItem'> {
  /** Overrides recognition, for every file but those whose names show that they hold text. */
  format?: string;
  /** The split of the files named directly. By default it is the one in a file's name, or else `train`. */
  split?: Split;
  /** Files of descriptions, read last. `true` stands for the long descriptions of each folder. */
  text?: (string | true)[];
  /** Files of aliases. */
  aliases?: string[];
  encoding?: string;
  /** Which language's names and descriptions to take, where there are several. Default `en`. */
  language?: string;
  /** Takes each bad row, which would otherwise stop the reading. */
  onBadRow?: (rejected: RejectedRow, holds: 'triple' | 'text') => void;
}

type Batches = AsyncGenerator<GraphBatch>;
type Recogniser = (path: string, sample: string[]) => Format;

/** Turns paths into batches, under one set of options and one progress bar. */
class GraphReader {
  private readonly format?: Format;
  private readonly language: string;

  constructor(
    private readonly options: ReadOptions,
    private readonly onBytes: (count: number) => void,
  ) {
    this.format = options.format === undefined ? undefined : parseFormat(options.format);
    this.language = options.language ?? 'en';
  }

  note(source: string, text: string): void {
    this.options.reporter?.message(`${source}: ${text}`);
  }

  private readonly recogniseOrOverride: Recogniser = (path, sample) => {
    const recognised = recognise(path, sample);
    const { columns, separator } = this.options;
    if (this.format) return recognised in TEXT_READERS && !(this.format in TEXT_READERS) ? recognised : this.format;
    if (separator !== undefined && (recognised === 'tsv' || recognised === 'csv')) {
      return separator === '\t' ? 'tsv' : 'csv';
    }
    return columns !== undefined && recognised === 'cn-dbpedia' ? 'tsv' : recognised;
  };

  private async *text(name: string, bytes: Bytes, choose: Recogniser, isListed: boolean): Batches {
    const { options } = this;
    let holds: 'triple' | 'text' = 'triple';
    const onBadRow: BadRowHandler = (rejected) => (options.onBadRow ?? stopAtBadRow)(rejected, holds);
    const file = await TextFile.from(name, bytes, { encoding: options.encoding, onBadRow });
    try {
      const format = choose(name, file.sample);
      if (format in TEXT_READERS) holds = 'text';
      const hints = nameHints(name);
      const split = (isListed ? (options.split ?? hints.split) : (hints.split ?? options.split)) ?? 'train';
      const note = (text: string): void => this.note(name, text);
      if (isListed && !options.split && split !== 'train' && holds === 'triple') {
        note(`its name makes this the ${split} split; pass --split to choose another`);
      }
      const role = hints.negative ? 'negative' : 'fact';
      for await (const batch of READERS[format](file, { ...options, language: this.language, split, role, note })) {
        if (options.signal?.aborted) throw new KgError('KG_INTERRUPTED', 'The import was stopped', 'Run it again');
        yield batch;
      }
    } finally {
      await file.close();
    }
  }

  /** `isListed`: the user named this file, rather than its folder. */
  async *file(path: string, isListed: boolean, choose = this.recogniseOrOverride): Batches {
    const name = displayName(path);
    const bytes = await decompress(storedBytes(path, this.onBytes), name);
    if (!isTar(bytes)) return yield* this.text(name, bytes, choose, isListed);
    for await (const member of tarMembers(bytes, name, (text) => this.note(name, text))) {
      if (nameHints(member.name).long && !this.options.text?.includes(true)) {
        for await (const chunk of member.chunks) void chunk;
      } else yield* this.text(member.name, await decompress(member.chunks, member.name), choose, false);
    }
  }

  async *folder(path: string, plan: FolderPlan): Batches {
    if (plan.skipped.length > 0) this.note(path, `skipping ${plan.skipped.map((file) => basename(file)).join(', ')}`);
    const shared = plan.sharedTexts.length > 0 ? new SharedTexts() : undefined;
    for (const file of plan.triples) yield* shared?.learnIds(this.file(file, false)) ?? this.file(file, false);
    if (shared) {
      if (plan.typeNames) await shared.learnTypeNames(this.file(plan.typeNames, false, () => 'entity-json'));
      for (const file of plan.sharedTexts) yield* shared.narrow(this.file(file, false));
    }
    for (const file of plan.texts) yield* this.file(file, false);
  }
}

function statOf(path: string): { isFolder: boolean; size: number } {
  if (path === STANDARD_INPUT) return { isFolder: false, size: NaN };
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw noSuchFile(path);
  return { isFolder: stats.isDirectory(), size: stats.isFile() ? stats.size : NaN };
}

/**
 * Reads files, benchmark folders and tar archives, or standard input for `-`, as one stream of batches.
 * Paths and options are checked at once, before anything is read.
 */
export function readGraph(paths: string[], options: ReadOptions = {}): AsyncIterable<GraphBatch> {
  const { aliases = [], text = [], reporter = silentReporter, language = 'en' } = options;
  columnNames(options.columns);
  if (options.separator === '') throw new KgError('KG_USAGE', 'The separator is empty', 'Give a character');
  const plans = paths.map((path) => (statOf(path).isFolder ? planFolder(path, language) : undefined));
  const longTexts = plans.flatMap((plan) => plan?.longTexts ?? []);
  if (text.includes(true) && longTexts.length === 0 && !paths.some((path) => /\.(tar(\.\w+)?|tgz)$/.test(path))) {
    throw new KgError('KG_USAGE', 'There is no entity2textlong.txt here for --text to choose', 'Write --text FILE');
  }
  const descriptions = text.flatMap((file) => (file === true ? longTexts : [file]));
  const inFolder = (plan: FolderPlan): string[] => [...plan.triples, ...plan.sharedTexts, ...plan.texts];
  const files = [
    ...paths.flatMap((path, at) => (plans[at] ? inFolder(plans[at]) : [path])),
    ...aliases,
    ...descriptions,
  ];
  const totalBytes = files.reduce((sum, file) => sum + statOf(file).size, 0);

  const task = reporter.task('Reading', totalBytes || undefined);
  let bytesRead = 0;
  const reader = new GraphReader(options, (count) => task.update((bytesRead += count)));
  return (async function* (): Batches {
    try {
      for (const [at, path] of paths.entries())
        yield* plans[at] ? reader.folder(path, plans[at]) : reader.file(path, true);
      for (const file of aliases) yield* reader.file(file, true, recogniseAliases);
      for (const file of descriptions) yield* reader.file(file, true, recogniseDescriptions);
    } finally {
      task.finish();
    }
  })();
}
