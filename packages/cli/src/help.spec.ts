import { Command } from 'commander';
import { kg } from 'keplm/testing';
import { COMMANDS } from './commands';

const program = new Command('kg');
for (const register of COMMANDS) register(program);

const leavesOf = (command, path) =>
  command.commands.length === 0
    ? [[path, command]]
    : command.commands.flatMap((child) => leavesOf(child, `${path} ${child.name()}`));

function helpOf(command) {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

it.each(leavesOf(program, 'kg'))('%s --help gives an example, whose flags exist', (path, command) => {
  const examples = helpOf(command)
    .replaceAll('\\\n', ' ')
    .split('\n')
    .flatMap((line) => (/^\s/.test(line) && line.includes(path) ? [line.slice(line.indexOf(path))] : []));
  expect(examples).not.toEqual([]);
  // EasyNLP's flags are not Commander's, and the program adds --json and --graph.
  if (path === 'kg easynlp') return;
  const known = ['--json', '--graph', ...command.options.map(({ long }) => long)];
  const used = examples.flatMap((line) => line.split('|')[0].match(/(?<=\s)--[a-z][\w-]*/g) ?? []);
  expect(used.filter((flag) => !known.includes(flag))).toEqual([]);
});

it.each([
  [['query', 'long-tail', '--store', 'graph', '--limt', '3'], '--limit'],
  [['query', 'stats', '--stor', 'graph'], '--store'],
  [['pretrain', 'keplr'], 'kepler'],
])('suggests what was meant by %j', (args, meant) => {
  const { status, stderr } = kg(args);
  expect(status).toBe(2);
  expect(stderr).toContain(`Did you mean ${meant}?`);
});

it('names a required flag that is missing', () => {
  const { status, stderr } = kg(['query', 'stats']);
  expect(status).toBe(2);
  expect(stderr).toContain("required option '--store");
});
