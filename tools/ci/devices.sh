#!/bin/bash
# Tests the tensorflow and webgpu devices with no card: on TensorFlow's CPU kernels, and on SwiftShader.
# For Debian, as root, after npm ci. It needs micromamba, and fills 700 MB of .cache.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Chromium's support files hold SwiftShader. The rest builds TensorFlow's add-on.
packages=(chromium-common libvulkan1 g++ make python3)
if ! dpkg --status "${packages[@]}" > /dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" > /dev/null
fi
bash tools/install-tensorflow.sh
source "${KG_CACHE_DIR:-.cache}/tensorflow.env"

export VK_ICD_FILENAMES=/usr/lib/chromium/vk_swiftshader_icd.json
export KG_TEST_DEVICES=tensorflow,webgpu
npm run -s test:devices
