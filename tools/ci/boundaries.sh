#!/usr/bin/env bash
# Nx's lint rule passes everything when it has no project graph, so check that it really refuses a forbidden import.
set -uo pipefail
report="$(echo "export * from 'keplm/engine';" | npx eslint --stdin --stdin-filename packages/store/src/index.ts)"
if ! grep -q enforce-module-boundaries <<<"$report"; then
  echo 'The package boundaries are not enforced: store was allowed to import engine.' >&2
  exit 1
fi
