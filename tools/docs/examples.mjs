// The examples of a manual page, as its code blocks.
import { readFileSync } from 'node:fs';

const BLOCK = /^```(sh|js)\n([^]*?)^```$/gm;
/** These work on the repository, or need a cluster or a server. The scripts in tools/ci run them. */
const NEEDS_MORE = /\bnpm |\btools\/|\bmpiexec\b|\bsrun\b|\bsbatch\b|\bdocker\b|bolt:\/\/|neo4j:\/\/|\bkg serve\b/;

/** In the order of the page. Without the public data they end before the first that reads it. */
export function examplesOf(page, { withData }) {
  const text = readFileSync(page, 'utf8');
  const examples = Array.from(text.matchAll(BLOCK), ({ 1: language, 2: code, index }) => ({
    language,
    code,
    line: text.slice(0, index).split('\n').length,
  })).filter(({ code }) => !NEEDS_MORE.test(code));
  const firstWithData = examples.findIndex(({ code }) => code.includes('KG_DATA_DIR'));
  return withData || firstWithData < 0 ? examples : examples.slice(0, firstWithData);
}
