// Values as Python prints them, since scripts read EasyNLP's prediction files with its parsers.

/** Whole numbers keep `.0`, and an exponent has two digits or more. */
export function pythonFloat(value: number): string {
  const [digits, exponent] = value.toExponential().split('e');
  if (+exponent < -4 || +exponent >= 16) return `${digits}e${exponent[0]}${exponent.slice(1).padStart(2, '0')}`;
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/** As NumPy prints a float32: the fewest digits that tell it from its neighbours. */
export function pythonFloat32(value: number): string {
  const single = Math.fround(value);
  let digits = 1;
  while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  return pythonFloat(Number(single.toPrecision(digits)));
}

export function pythonString(text: string): string {
  const escaped = text.replaceAll('\\', '\\\\');
  return text.includes("'") && !text.includes('"') ? `"${escaped}"` : `'${escaped.replaceAll("'", "\\'")}'`;
}
