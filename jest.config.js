// Test files see a copy of process.env, so ONNX Runtime's telemetry must be turned off here, in the real one.
process.env.ORT_DISABLE_TELEMETRY ??= '1';

module.exports = {
  roots: ['<rootDir>/packages', '<rootDir>/tools'],
  testMatch: ['**/*.spec.ts'],
  testEnvironment: '<rootDir>/tools/jest/environment.js',
  testTimeout: 120_000,
  // By default Jest leaves a core idle, which is half of a small machine. A worker may take 2 GB.
  maxWorkers: Math.min(4, require('node:os').availableParallelism()),
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
  moduleNameMapper: {
    '^keplm/testing$': '<rootDir>/tools/jest/testing.ts',
    '^keplm/([a-z0-9-]+)$': '<rootDir>/packages/$1/src/index.ts',
  },
};
