import { readFile } from 'node:fs/promises';
import { packagePath } from 'keplm/core';

/** A page's bundled script or style sheet. */
export const readAsset = (page: 'report' | 'explorer', ending: 'js' | 'css'): Promise<string> =>
  readFile(packagePath('dist', `${page}.browser.${ending}`), 'utf8');

/** The icon keeps a browser from asking for one. */
export const htmlPage = (title: string, head: string, body: string): string => `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:,">
${head}
</head>
<body>
<noscript>This page is drawn by JavaScript.</noscript>
${body}
</body>
</html>
`;
