#!/bin/bash
# Builds @tensorflow/tfjs-node-gpu against conda-forge's CPU libtensorflow, to test the tensorflow device with no card
# and none of that package's own downloads. Needs Linux, micromamba, g++, make and python3.
#
#   bash tools/install-tensorflow.sh && source .cache/tensorflow.env
#
# It writes only under KG_CACHE_DIR (default: .cache), and skips whatever is there already.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${KG_CACHE_DIR:=$root/.cache}"
cache=$(cd "$KG_CACHE_DIR" && pwd)
library=$cache/libtensorflow
modules=$cache/tensorflow/node_modules
package=$modules/@tensorflow/tfjs-node-gpu

if [ ! -e "$library/lib/libtensorflow.so" ]; then
  micromamba create --yes --quiet --prefix "$library" --channel conda-forge 'libtensorflow=2.19.1=cpu*'
fi

if ! compgen -G "$package/lib/*/tfjs_binding.node" > /dev/null; then
  version=$(node -p "require('$root/node_modules/@tensorflow/tfjs/package.json').version")
  npm install --prefix "$cache/tensorflow" --ignore-scripts --no-audit --no-fund "@tensorflow/tfjs-node-gpu@$version"
  # It must add its backend to this project's TF.js, not to a second copy.
  find "$modules/@tensorflow" -mindepth 1 -maxdepth 1 ! -name tfjs-node-gpu -exec rm -r {} +
  mkdir -p "$package/deps"
  ln -sfn "$library/lib" "$package/deps/lib"
  ln -sfn "$library/include" "$package/deps/include"
  # The headers that came with Node spare a download. The add-on uses Node-API, so it loads in later versions too.
  headers=$(node -p "path.resolve(process.execPath, '../..')")
  (cd "$package" && "$modules/.bin/node-pre-gyp" install --build-from-source --nodedir="$headers" --loglevel=error)
fi

cat > "$cache/tensorflow.env" <<EOF
export NODE_PATH="$modules:$root/node_modules"
export LD_LIBRARY_PATH="$library/lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
EOF
echo "To use the tensorflow device: source $cache/tensorflow.env"
