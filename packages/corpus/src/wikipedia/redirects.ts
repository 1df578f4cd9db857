import type { Document } from 'keplm/core';
import { mergeEntities } from '../document-builder';
import { type ReadDocumentsOptions, readEachFile } from '../read-documents';
import { StringTable, withRoom } from '../string-table';
import { readXmlPages } from './xml';

/** A dump holds a few redirects to redirects, and a few loops. */
const MAX_HOPS = 4;

/** Which titles stand for which. */
export class Redirects {
  private readonly titles = new StringTable();
  /** By title: the number of its target plus one, or 0. */
  private targets: Int32Array = new Int32Array(0);

  /** Takes a pass over any XML dumps at the path. Of a file in another format, only the start is read. */
  static async read(path: string, options: ReadDocumentsOptions = {}): Promise<Redirects> {
    const redirects = new Redirects();
    const pages = readEachFile(path, options, (file, format) => (format === 'wikipedia-xml' ? readXmlPages(file) : []));
    for await (const { title, redirect } of pages) if (redirect) redirects.add(title, redirect);
    return redirects;
  }

  add(title: string, target: string): void {
    const [from, to] = [this.titles.intern(title), this.titles.intern(target)];
    (this.targets = withRoom(this.targets, from + 1))[from] = to + 1;
  }

  resolve(title: string): string {
    let at = this.titles.indexOf(title);
    for (let hops = 0; hops < MAX_HOPS && this.targets[at] > 0; hops++) at = this.targets[at] - 1;
    return at < 0 ? title : this.titles.get(at);
  }

  /** The document with each link leading to its article. */
  follow(document: Document): Document {
    if (this.titles.length === 0) return document;
    const entities = document.entities.map((entity) => {
      const id = entity.id === undefined ? undefined : this.resolve(entity.id);
      return id === undefined || id === entity.id ? entity : { ...entity, id, name: id };
    });
    return mergeEntities({ ...document, entities });
  }

  *[Symbol.iterator](): Generator<[title: string, article: string]> {
    for (let at = 0; at < this.titles.length; at++) {
      if (this.targets[at] > 0) yield [this.titles.get(at), this.resolve(this.titles.get(at))];
    }
  }
}
