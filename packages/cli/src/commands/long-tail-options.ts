import { Option } from 'commander';
import { positiveInteger, positiveNumber, wholeNumber } from '../arguments';

/** The flags of DKPLM's long-tail detection, for each command that does it. */
export const detectionOptions = (): Option[] => [
  new Option('--max-frequency <mentions>', 'a rare entity has at most this many (default: the mean)').argParser(
    wholeNumber,
  ),
  new Option('--hops <k>', 'connectivity counts the entities this near (default: 2)').argParser(positiveInteger),
  new Option('--min-connectivity <n>', 'a lower count is raised to this (default: 1)').argParser(positiveInteger),
  new Option('--max-connectivity <n>', 'counting stops here (default: 30)').argParser(positiveInteger),
  new Option(
    '--importance-layers <n>',
    'layers that measure semantic importance; 0 leaves it out (default: all)',
  ).argParser(wholeNumber),
  new Option('--min-cosine <c>', 'importance is one over a cosine of at least this (default: 0.05)').argParser(
    positiveNumber,
  ),
];
