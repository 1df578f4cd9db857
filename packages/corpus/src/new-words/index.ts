export {
  checkDiscoverySettings,
  discoverWords,
  DISCOVERY_DEFAULTS,
  type Discovery,
  type DiscoverySettings,
  type NewWord,
} from './discover';
export { readWordList, tidySpaces } from './word-list';
