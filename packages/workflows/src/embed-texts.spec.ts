import { packagePath } from 'keplm/core';
import { loadEncoder } from 'keplm/encoder';
import { expectClose } from 'keplm/testing';
import { embedTexts } from './embed-texts';

it('averages the parts of a text that the encoder cannot read whole, unless told to cut it', async () => {
  const encoder = packagePath('packages/encoder/src/fixtures/tiny-bert');
  const maxLength = (await loadEncoder(encoder)).maxLength();
  const halves = ['a', 'b'].map((letter) => `${letter} `.repeat(Math.floor(0.7 * maxLength)));
  const texts = [halves.join(''), ...halves];
  const [whole, first, second] = await embedTexts({ encoder, texts, threads: 1 });
  expectClose(
    whole,
    first.map((value, at) => (value + second[at]) / 2),
  );
  const [cut] = await embedTexts({ encoder, texts, maxLength: 2 + halves[0].length / 2, threads: 1 });
  expectClose(cut, first);
});
