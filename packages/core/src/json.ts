import { readFileSync, statSync } from 'node:fs';
import { InputError, KgError } from './errors';
import { formatBytes } from './reporter';

/** A JSON document is parsed whole, so it must fit a JavaScript string with room to spare. */
export const MAX_JSON_BYTES = 256e6;
/** Of brackets or elements, in any format. Real files stay under 20, and thousands would overflow the stack. */
export const MAX_NESTING = 100;

export const TOO_DEEP = [
  `it nests over ${MAX_NESTING} deep`,
  'Flatten it, or check that its brackets are closed',
] as const;

const [QUOTE, BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Array.from('"\\{}[]', (character) =>
  character.charCodeAt(0),
);

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** To be asked before `JSON.parse`, which has no limit and spends gigabytes on a long run of brackets. */
export function nestsTooDeep(json: string): boolean {
  if (json.length <= 2 * MAX_NESTING) return false;
  for (let at = 0, depth = 0; at < json.length; at++) {
    let code = json.charCodeAt(at);
    if (code === QUOTE) {
      while (++at < json.length && (code = json.charCodeAt(at)) !== QUOTE) if (code === BACKSLASH) at++;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) depth--;
    else if ((code === OPEN_OBJECT || code === OPEN_ARRAY) && ++depth > MAX_NESTING) return true;
  }
  return false;
}

export const jsonTooLarge = (file: string, remedy: string): KgError =>
  new KgError('KG_LIMIT', `${file}: a JSON document may take ${formatBytes(MAX_JSON_BYTES)} at most`, remedy);

/** A file of settings or the like, with or without a byte-order mark. `remedy` is for one that holds no object. */
export function readJsonObject(file: string, remedy: string): Record<string, unknown> {
  if (statSync(file).size > MAX_JSON_BYTES) throw jsonTooLarge(file, remedy);
  let value: unknown;
  const bytes = readFileSync(file);
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    if (nestsTooDeep(text)) throw new SyntaxError(TOO_DEEP[0]);
    value = JSON.parse(text);
  } catch (cause) {
    throw new InputError({ file }, `this is not JSON, or it is cut off (${(cause as Error).message})`, remedy, {
      cause,
    });
  }
  if (isObject(value)) return value;
  throw new InputError({ file }, 'this is not a JSON object', remedy);
}
