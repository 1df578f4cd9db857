#!/bin/bash
# Tests the Neo4j store against a real server, which it starts on loopback and always stops.
# For Debian, as root, after npm ci. It keeps 160 MB from Maven Central under KG_CACHE_DIR (default: ~/.cache/keplm).
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=()
command -v java > /dev/null || packages+=(default-jre-headless)
command -v mvn > /dev/null || packages+=(maven)
command -v ps > /dev/null || packages+=(procps)
if ((${#packages[@]} > 0)); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" > /dev/null
fi

# A home and a port of its own leave alone any server that a developer has running.
home=$(mktemp -d)
port=$(node -e "const s = require('net').createServer().listen(0, '127.0.0.1', () => {
  console.log(String(s.address().port));
  s.close();
})")
server() { node tools/neo4j/server.mjs "$1" --home "$home" --port "$port"; }
trap 'server stop; rm -rf "$home"' EXIT
trap 'exit 130' INT TERM

KG_NEO4J_MEMORY=1g server start
settings=$(server env)
eval "$settings"
# Without it the tests would be skipped.
: "${KG_TEST_NEO4J:?}"
npm run -s test:neo4j
