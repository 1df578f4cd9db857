import { randomUUID } from 'node:crypto';
import { mkdir, open, rm, type FileHandle } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';

/** Values set aside on disk, to be read back once, in order. */
export class Spool<Value> {
  private readonly sizes: number[] = [];

  private constructor(private readonly file: FileHandle) {}

  /** Beside `neighbor`, since the system's temporary folder may be in memory. It has no name, so no crash leaves it behind. */
  static async beside<Value>(neighbor: string): Promise<Spool<Value>> {
    const path = resolve(dirname(resolve(neighbor)), `.keplm-${randomUUID()}`);
    await mkdir(dirname(path), { recursive: true });
    const file = await open(path, 'wx+');
    await rm(path);
    return new Spool(file);
  }

  get length(): number {
    return this.sizes.length;
  }

  async add(value: Value): Promise<void> {
    const bytes = Buffer.from(JSON.stringify(value));
    await this.file.appendFile(bytes);
    this.sizes.push(bytes.length);
  }

  async *values(): AsyncGenerator<Value> {
    let position = 0;
    for (const size of this.sizes) {
      const { buffer } = await this.file.read(Buffer.allocUnsafe(size), 0, size, position);
      position += size;
      yield JSON.parse(buffer.toString());
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }
}
