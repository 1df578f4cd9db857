import { createHash } from 'node:crypto';
import { htmlPage, readAsset } from './assets';
import type { Report } from './report-data';

const SIGNIFICANT_DIGITS = 5;

const shortened = (_: string, value: unknown): unknown =>
  typeof value === 'number' && !Number.isInteger(value) ? +value.toPrecision(SIGNIFICANT_DIGITS) : value;

/** One HTML page that needs nothing else, and may load nothing else. */
export async function renderReport(report: Report): Promise<string> {
  const [script, style] = await Promise.all([readAsset('report', 'js'), readAsset('report', 'css')]);
  const hash = createHash('sha256').update(script).digest('base64');
  // Plot puts a style element in each chart.
  const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'`;
  // With no "<" in it, no name can end the element.
  const data = JSON.stringify(report, shortened).replaceAll('<', '\\u003c');
  return htmlPage(
    'keplm report',
    `<meta http-equiv="Content-Security-Policy" content="${policy}">\n<style>${style}</style>`,
    `<script type="application/json" id="report">${data}</script>\n<script>${script}</script>`,
  );
}
