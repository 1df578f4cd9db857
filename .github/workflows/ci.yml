name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    # Debian has the Chromium build whose SwiftShader the WebGPU tests run on.
    container:
      image: node:${{ matrix.node }}-bookworm
      # The MPI tests make network namespaces.
      options: --privileged
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes python3-venv
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run
