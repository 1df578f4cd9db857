import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import globals from 'globals';
import ts from 'typescript-eslint';

const MODEL_PACKAGES = ['core', 'ingest', 'engine', 'trainer', 'evaluation', 'embeddings', 'encoder'];

/** What each package may import; docs/architecture.md gives the reasons. */
const MAY_IMPORT = {
  core: [],
  ingest: ['core'],
  store: ['core'],
  'store-neo4j': ['core', 'store'],
  corpus: ['core', 'ingest'],
  engine: ['core'],
  evaluation: ['core'],
  trainer: ['core', 'engine', 'evaluation'],
  embeddings: ['core', 'engine', 'trainer', 'evaluation'],
  encoder: ['core', 'engine'],
  'description-encoders': MODEL_PACKAGES,
  tasks: ['core', 'ingest', 'corpus', 'engine', 'trainer', 'encoder', 'evaluation'],
  zoo: [...MODEL_PACKAGES, 'corpus', 'tasks', 'description-encoders'],
  report: ['core'],
  workflows: [...MODEL_PACKAGES, 'store', 'store-neo4j', 'corpus', 'tasks', 'description-encoders', 'zoo', 'report'],
  cli: ['core', 'workflows'],
};

const depConstraints = Object.entries(MAY_IMPORT).map(([name, allowed]) => ({
  sourceTag: `package:${name}`,
  onlyDependOnLibsWithTags: allowed.map((other) => `package:${other}`),
}));

export default ts.config(
  { ignores: ['dist', '.nx', '.cache', 'coverage', 'demo-output'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: 'error', '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  {
    files: ['packages/**/*.ts'],
    plugins: { '@nx': nx },
    rules: {
      '@nx/enforce-module-boundaries': [
        'error',
        {
          depConstraints,
          allow: ['keplm/testing', 'keplm/package.json'],
          checkDynamicDependenciesExceptions: ['keplm/.*'],
        },
      ],
    },
  },
  {
    files: ['packages/*/src/**/*.ts'],
    ignores: ['**/*.spec.ts', '**/testing/**'],
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  { files: ['**/*.js', '**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
);
