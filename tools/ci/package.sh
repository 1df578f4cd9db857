#!/usr/bin/env bash
# Installs the built package as users do, in empty folders outside the checkout, and runs the README's main job on each
# supported Node. It needs micromamba, and keeps those Nodes under KG_CACHE_DIR (default: .cache).
set -euo pipefail
cd "$(dirname "$0")/../.."
root="$PWD"
cache="$(realpath --canonicalize-missing "${KG_CACHE_DIR:-.cache}")"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
unset ONNXRUNTIME_NODE_INSTALL
export npm_config_audit=false npm_config_fund=false npm_config_loglevel=error npm_config_prefer_offline=true

install_line="$(grep -m1 'npm install "$KEPLM"' README.md)"
main_job="$(sed -n '/^kg-import sample/,/^```/p' README.md | grep -v '^```')"
node tools/docs/stand-in-hub.mjs "$work/hub"
export HF_HUB_CACHE="$work/hub" HF_HUB_OFFLINE=1

packed="$work/$(npm pack --silent --ignore-scripts --pack-destination "$work" | tail -n 1)"
if tar --list --file "$packed" | grep -E '\.spec\.|/testing/|/fixtures/|^package/(tools|packages)/|\.(gz|safetensors)$'; then
  echo 'The package holds these test or data files.' >&2
  exit 1
fi
# The working tree as it stands, committed or not.
git init --quiet --bare "$work/keplm.git"
git --git-dir "$work/keplm.git" --work-tree . add --all
git --git-dir "$work/keplm.git" --work-tree . -c user.name=CI -c user.email=ci@localhost commit --quiet --message keplm

# try NODE SOURCE COMMAND: installs SOURCE by COMMAND with that Node and its own npm, and runs the main job.
try() (
  [ -x "$cache/node-$1/bin/node" ] || micromamba create --yes --quiet --prefix "$cache/node-$1" --channel conda-forge "nodejs=$1"
  mkdir "$work/node-$1"
  cd "$work/node-$1"
  export PATH="$PWD/node_modules/.bin:$cache/node-$1/bin:$PATH" KEPLM="$2"
  echo "Node $(node --version): $3, from $2"
  npm init --yes > /dev/null
  bash -ec "$3"
  bash -ec "$main_job" > log 2>&1 || { cat log && false; }
)

try 20 "$packed" "$install_line"
try 24 "git+file://$work/keplm.git" "$install_line"
# ONNX Runtime's install script honours this proxy, at which nothing listens.
try 22 "$packed" 'GLOBAL_AGENT_HTTPS_PROXY=http://127.0.0.1:9 npm install "$KEPLM"'
for version in 20 24; do [ -d "$work/node-$version/node_modules/onnxruntime-node" ]; done

cd "$work/node-20"
ONNXRUNTIME_NODE_INSTALL=skip npm install @types/node@20
cat > main.mts << 'PROGRAM'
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
