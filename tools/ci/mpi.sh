#!/bin/bash
# Tests training and ranking under MPICH and Open MPI, on loopback and across two network namespaces of its own.
# For Debian, as root, after npm ci.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(mpich openmpi-bin iproute2)
if ! dpkg --status "${packages[@]}" > /dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" > /dev/null
fi

KG_TEST_MPI=mpich,openmpi KG_TEST_NAMESPACES=1 npm run -s test:mpi
