#!/bin/bash
# Tests the report and the explorer in headless Chromium. For Debian, as root, after npm ci.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Without the Chinese font, names would be measured as empty boxes.
packages=(chromium fonts-noto-cjk)
if ! dpkg --status "${packages[@]}" > /dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" > /dev/null
fi
npm run -s test:browser
