#!/usr/bin/env bash
# Packs the built package, installs it in an empty folder, and uses it by command and from strict TypeScript.
set -euo pipefail
root="$PWD"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

npm pack --silent --ignore-scripts --pack-destination "$work" >/dev/null
cd "$work"
npm init --yes >/dev/null
ONNXRUNTIME_NODE_INSTALL=skip npm install --silent ./keplm-*.tgz @types/node@20

npx kg-import sample --store graph
cat >main.mts <<'PROGRAM'
import { evaluateRun, trainEmbeddings } from 'keplm';
import { Random } from 'keplm/core';

const { run } = await trainEmbeddings({ model: 'transe', store: 'graph', out: 'run', seed: new Random(1).below(9), epochs: 5 });
const mrr: number = (await evaluateRun({ run })).mrr;
// @ts-expect-error The options are typed, so a wrong one does not compile.
const wrong: Parameters<typeof evaluateRun>[0] = { run: 1 };
if (!(mrr > 0) || !wrong) process.exit(1);
PROGRAM
"$root/node_modules/.bin/tsc" --strict --skipLibCheck --module nodenext --target es2022 --types node main.mts
node main.mjs
npx kg predict run --head Earth --relation orbits --top 3
