import { InvalidArgumentError, type Command, type Option, type OptionValues } from 'commander';
import { InputError, readJsonObject, suggest } from 'keplm/core';
import { repeated } from './arguments';

/** `batch-size`, `batch_size` and `batchSize` all name one flag. */
const plainName = (name: string): string => name.replace(/[-_]/g, '').toLowerCase();

/** A flag that may be repeated takes a list, or one value. */
function configValue(option: Option, value: unknown): unknown {
  if (option.parseArg === repeated) return [value].flat().map(String);
  if (!option.isBoolean()) return option.parseArg?.(String(value), undefined) ?? String(value);
  if (typeof value !== 'boolean') throw new InvalidArgumentError('Give true or false.');
  return value;
}

/** The settings of a `--config` file, checked as the command's flags are and under their names. */
export function readConfig(file: string, command: Command): OptionValues {
  const config = readJsonObject(file, 'Write an object such as {"epochs": 10}');
  const options = command.options.filter((option) => !option.negate && option.name() !== 'config');
  const entries = Object.entries(config).map(([name, value]) => {
    const option = options.find((option) => plainName(option.name()) === plainName(name));
    if (!option) {
      const [near] = suggest(
        name,
        options.map((option) => option.name()),
      );
      throw new InputError(
        { file },
        `there is no setting "${name}"`,
        near ? `Did you mean "${near}"?` : 'Use the names that --help lists',
      );
    }
    try {
      return [option.attributeName(), configValue(option, value)];
    } catch (error) {
      throw new InputError(
        { file },
        `"${name}" cannot be ${JSON.stringify(value)}`,
        (error as Error).message.replace(/\.$/, ''),
      );
    }
  });
  return Object.fromEntries(entries);
}
