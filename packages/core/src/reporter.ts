export interface ProgressTask {
  /** `done` counts from the start of the task. Cheap enough to call for every batch. */
  update(done: number, detail?: string): void;
  finish(): void;
}

/** Where long work says what it is doing. The command line draws it on stderr; the library is silent by default. */
export interface Reporter {
  message(text: string): void;
  /** With a `total`, the display can show the time left. */
  task(label: string, total?: number): ProgressTask;
}

export const silentReporter: Reporter = {
  message: () => undefined,
  task: () => ({ update: () => undefined, finish: () => undefined }),
};

/** What every long library call accepts. */
export interface JobControl {
  reporter?: Reporter;
  /** Asks the job to stop at the next safe point. */
  signal?: AbortSignal;
}

export function formatBytes(bytes: number): string {
  return bytes < 1e9 ? `${Math.ceil(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}
