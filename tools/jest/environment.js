const { TestEnvironment } = require('jest-environment-node');

const SHARED_CLASSES = [
  'ArrayBuffer',
  'SharedArrayBuffer',
  'Uint8Array',
  'Int32Array',
  'Float32Array',
  'BigInt64Array',
  'WebAssembly',
];

/** Native add-ons check `instanceof` against the outer realm's classes, which Jest replaces in each test file. */
module.exports = class extends TestEnvironment {
  constructor(config, context) {
    super(config, context);
    for (const name of SHARED_CLASSES) this.global[name] = globalThis[name];
  }
};
