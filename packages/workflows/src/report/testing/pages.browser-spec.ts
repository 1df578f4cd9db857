// npm run test:browser. KG_CHROMIUM names the browser where it is not `chromium` on the PATH.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { serveExplorer } from '../serve';
import { writeReport } from '../write-report';
import { makeWorld, MARKUP, RELATION_MARKUP } from './world';

let world, browser, server;
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: process.env.KG_CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
  world = await makeWorld();
  server = await serveExplorer({ store: world.store, runs: [world.run], port: 0, threads: 1 });
});
afterAll(() => Promise.all([browser?.close(), server?.close()]));

/** Opens a page for `use`. It must ask for nothing outside `url`, raise no error, and fit its window. */
async function visit(url, width, use) {
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  // The content security policy reports what it blocks here.
  page.on(
    'console',
    (line) => /error|warning/.test(line.type()) && !/status of 404/.test(line.text()) && faults.push(line.text()),
  );
  await page.route('**', (route) => {
    if (route.request().url().startsWith(url)) return route.continue();
    faults.push(`asked for ${route.request().url()}`);
    return route.abort();
  });
  const sound = async () => {
    const state = await page.evaluate('[window.ran, document.images.length, document.documentElement.scrollWidth]');
    expect([faults, ...state]).toEqual([[], undefined, 0, width]);
  };
  await page.goto(url);
  await use(page, sound);
  await sound();
  await page.close();
}

const textsOf = async (page, selector) => {
  await page.locator(selector).first().waitFor();
  return page.locator(selector).allTextContents();
};

describe.each([1280, 380])('in a window %i pixels wide', (width) => {
  it('the report draws every chart, with names as text', async () => {
    const { out, runs } = await writeReport({
      paths: [world.store, world.run],
      out: join(world.folder, 'report.html'),
      threads: 1,
    });
    await visit(pathToFileURL(out).href, width, async (page) => {
      const marks = async (chart, kind) => {
        const found = page.locator(`svg[aria-label^="${chart}"] ${kind}`);
        await found.first().waitFor({ state: 'attached' });
        return found.count();
      };
      expect(await marks('Entities by', '[aria-label=bar] > *')).toBe(4);
      expect(await marks('MRR by relation', 'circle')).toBe(2);
      expect(await marks('MRR by neighbour', 'circle')).toBe(runs[0].ranking.byNeighbors.length);
      expect(await marks('A map', 'circle')).toBe(34);
      expect(await marks('mrr', 'circle')).toBe(3);
      expect(await textsOf(page, '.bars .clip')).toEqual(expect.arrayContaining(['中国', '位于', RELATION_MARKUP]));
      expect(await textsOf(page, '#ranking td b')).toContain(runs[0].ranking.overall.mrr.value.toFixed(3));

      await page.getByRole('button', { name: 'Hits@10' }).click();
      expect(await marks('Hits@10 by relation', 'circle')).toBe(2);
      await page.locator('#maps svg').scrollIntoViewIfNeeded();
      const { x, y } = runs[0].map.points.find(({ name }) => name === MARKUP);
      const box = await page.locator('#maps svg').boundingBox();
      await page.mouse.move(box.x + 40 + x * (box.width - 80), box.y + 16 + (1 - y) * (box.height - 32));
      expect((await textsOf(page, '#maps [aria-label=tip] text'))[0]).toContain('</script><img');
    });
  });

  it('the explorer searches, pages a hub, and follows links', () =>
    visit(server.url, width, async (page, sound) => {
      expect((await textsOf(page, '.bars a'))[0]).toBe('中国');
      await page.getByRole('searchbox').fill('北京');
      expect(await textsOf(page, '.results a .clip')).toEqual(['北京 beijing', '北京大学 pku']);
      await page.keyboard.press('Enter');
      expect(await textsOf(page, '.description')).toEqual(['中华人民共和国的首都']);
      expect((await textsOf(page, '.in .node')).sort()).toEqual([MARKUP, '北京大学']);
      expect(await textsOf(page, '.columns td a')).toHaveLength(10);
      await sound();

      await page.locator('.in .edge', { hasText: RELATION_MARKUP }).click();
      await page.locator('.in .node', { hasText: '北京大学' }).waitFor({ state: 'detached' });
      await page.locator('.in .node').click();
      await page.getByRole('heading', { name: MARKUP }).waitFor();
      await sound();

      await page.locator('.out .node', { hasText: '中国' }).click();
      const seen = [];
      for (const range of ['1–12', '13–24', '25–32']) {
        await page.locator('.in .pager', { hasText: range }).waitFor();
        seen.push(...(await textsOf(page, '.in .node')));
        if (seen.length < 32) await page.getByRole('button', { name: 'Next page' }).click();
      }
      expect(new Set(seen).size).toBe(32);
      await page.goBack();
      await page.getByRole('heading', { name: MARKUP }).waitFor();
    }));

  it("the explorer lists the long tail, says what is wrong, and draws a sentence's tree", () =>
    visit(server.url, width, async (page, sound) => {
      await page.getByRole('link', { name: 'Long tail', exact: true }).click();
      expect(await textsOf(page, 'td a')).toHaveLength(11);
      await page.getByLabel('Most neighbours').fill('2');
      await page.keyboard.press('Enter');
      await page.getByRole('link', { name: MARKUP }).waitFor();
      await sound();
      await page.getByLabel('Relation').fill('<img src=x>');
      await page.keyboard.press('Enter');
      expect((await textsOf(page, '.error'))[0]).toContain('Unknown relation "<img src=x>"');

      await page.getByRole('link', { name: 'Sentence' }).click();
      await page.getByRole('textbox', { name: 'Sentence' }).fill('北京大学在北京。<img src=x>');
      await page.keyboard.press('Enter');
      expect(await textsOf(page, '.mention')).toEqual(['北京大学', '北京']);
      expect(await textsOf(page, '.branch')).toEqual(['位于2北京3', '位于4中国5']);
    }));
});
