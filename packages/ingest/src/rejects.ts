import { appendFileSync, existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { RejectedRow } from './bad-row';

const FLUSH_BYTES = 1 << 20;

/** `BASE.rejects.txt`, or the first numbered name after it that is free, so that no earlier rejects are lost. */
export function freeRejectsPath(base: string): string {
  for (let number = 1; ; number++) {
    const path = `${base}.rejects${number > 1 ? `-${number}` : ''}.txt`;
    if (!existsSync(path)) return path;
  }
}

/** Lines of `file:line⇥cause⇥the row, byte for byte`. The file appears with the first row, and is only added to. */
export class RejectsFile {
  private pending: Buffer[] = [];
  private pendingBytes = 0;

  constructor(readonly path: string) {}

  add({ at, problem, row }: RejectedRow): void {
    const place = at.line === undefined ? at.file : `${at.file}:${at.line}`;
    const label = [place, problem].map((text) => `${text.replace(/[\t\r\n]/g, ' ')}\t`).join('');
    // Each line of a record gets the label, so that `cut -f3-` gives back the records.
    const lines = row.toString('latin1').split('\n');
    for (const line of lines) this.pending.push(Buffer.from(label), Buffer.from(`${line}\n`, 'latin1'));
    if ((this.pendingBytes += row.length + label.length) > FLUSH_BYTES) this.flush();
  }

  flush(): void {
    if (this.pending.length === 0) return;
    mkdirSync(dirname(this.path), { recursive: true });
    appendFileSync(this.path, Buffer.concat(this.pending));
    this.pending = [];
    this.pendingBytes = 0;
  }
}
