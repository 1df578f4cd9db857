import { InvalidArgumentError } from 'commander';

function numberParser(accepts: (value: number) => boolean, expected: string): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (!Number.isFinite(value) || !accepts(value)) throw new InvalidArgumentError(`Give ${expected}.`);
    return value;
  };
}

export const wholeNumber = numberParser((value) => Number.isSafeInteger(value) && value >= 0, 'a whole number');
export const positiveInteger = numberParser(
  (value) => Number.isSafeInteger(value) && value > 0,
  'a whole number above 0',
);
export const positiveNumber = numberParser((value) => value > 0, 'a number above 0');
export const nonNegativeNumber = numberParser((value) => value >= 0, 'a number, 0 or above');
export const fraction = numberParser((value) => value >= 0 && value < 1, 'a number from 0 to below 1');

/** For an option that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
