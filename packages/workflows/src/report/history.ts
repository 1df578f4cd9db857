// What a run's files say of its training, read without loading the model.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { SafetensorsFile } from 'keplm/engine';
import type { CurvePoint, Curves, RunReport } from 'keplm/report';
import type { Metrics, Run } from 'keplm/trainer';

const MOST_POINTS = 200;
/** Validations give these beside their metrics. */
const SIZES = ['queries', 'candidates'];

interface LogLine extends Omit<CurvePoint, 'value'> {
  event: string;
  losses?: Metrics;
  validation?: Metrics;
}

interface Progress {
  step: number;
  stale: number;
  elapsedSeconds: number;
}

export function methodOf({ manifest: { kind }, settings }: Run): string {
  const { model, task, backbone } = settings as { model?: string; task?: string; backbone?: { kind: string } };
  if (kind === 'embeddings') return model!;
  return [kind, task, backbone?.kind !== 'plain' && backbone?.kind].filter(Boolean).join(' ');
}

/** A line that a kill cut short is passed over. */
async function readLog(run: Run): Promise<LogLine[]> {
  if (!existsSync(run.path('log'))) return [];
  return (await readFile(run.path('log'), 'utf8')).split('\n').flatMap((line) => {
    try {
      return [JSON.parse(line) as LogLine];
    } catch {
      return [];
    }
  });
}

async function readRecord<Value>(path: string, name: string): Promise<Value | undefined> {
  return existsSync(path) ? SafetensorsFile.use(path, async ({ metadata }) => JSON.parse(metadata[name])) : undefined;
}

const measured = (metrics: Metrics = {}): [string, number][] =>
  Object.entries(metrics).filter(([name, value]) => Number.isFinite(value) && !SIZES.includes(name));

function curvesOf(log: LogLine[], kind: 'losses' | 'validation'): Curves {
  const lines = log.filter((line) => line[kind]);
  const linesPerPoint = Math.max(1, Math.ceil(lines.length / MOST_POINTS));
  const series = new Map<string, CurvePoint[]>();
  for (let first = 0; first < lines.length; first += linesPerPoint) {
    const bin = lines.slice(first, first + linesPerPoint);
    for (const name of new Set(bin.flatMap((line) => measured(line[kind]).map(([name]) => name)))) {
      const own = bin.filter((line) => Number.isFinite(line[kind]![name]));
      const { step, epoch, trainSeconds } = own.at(-1)!;
      const value = own.reduce((sum, line) => sum + line[kind]![name], 0) / own.length;
      series.set(name, [...(series.get(name) ?? []), { step, epoch, trainSeconds, value }]);
    }
  }
  return { series: Object.fromEntries(series), linesPerPoint };
}

/** A run that ends writes its last validation and then a checkpoint. One that is stopped ends on a line of losses. */
function hasFinished({ settings }: Run, last?: LogLine, checkpoint?: Progress): boolean | undefined {
  const { steps = Infinity, epochs = Infinity, maxMinutes, patience } = settings;
  if (!last) return false;
  if (last.step >= steps || last.epoch >= epochs) return true;
  const validated = last.event === 'validation';
  if (!checkpoint) return validated && (maxMinutes || patience) ? undefined : false;
  if (checkpoint.step !== last.step) return false;
  if (patience && checkpoint.stale >= patience) return true;
  return maxMinutes !== undefined && (validated || checkpoint.elapsedSeconds >= 60 * maxMinutes);
}

export async function readHistory(run: Run): Promise<RunReport> {
  const log = await readLog(run);
  const best = await readRecord<RunReport['best']>(run.path('model'), 'record');
  const last = log.at(-1);
  return {
    run: run.folder,
    method: methodOf(run),
    fingerprint: run.manifest.fingerprint,
    settings: run.settings,
    finished: hasFinished(run, last, await readRecord<Progress>(run.path('checkpoint'), 'state')),
    steps: last?.step ?? 0,
    trainSeconds: last?.trainSeconds ?? 0,
    best: best && { step: best.step, validation: Object.fromEntries(measured(best.validation)) },
    losses: curvesOf(log, 'losses'),
    validation: curvesOf(log, 'validation'),
    notes: best ? [] : ['It has no model yet.'],
  };
}
