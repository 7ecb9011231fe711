// Opens a viewer's page in Chromium, and takes a picture of it before and after a drag to the left.
//
//   browse.js URL FOLDER WIDTH HEIGHT
//
// Writes FOLDER/before.png and after.png, and prints what else it saw as JSON. A window that is
// higher than wide is a phone's, and is dragged by touch.
import { execSync } from 'node:child_process';
import puppeteer from 'puppeteer-core';

const [url, folder] = process.argv.slice(2);
const [width, height] = process.argv.slice(4).map(Number);
const phone = height > width;

const browser = await puppeteer.launch({
  executablePath: execSync('command -v chromium').toString().trim(),
  pipe: true,
  // Root cannot have a sandbox.
  args: ['--use-angle=swiftshader', '--enable-unsafe-swiftshader', ...(process.getuid() ? [] : ['--no-sandbox'])],
});
try {
  const page = await browser.newPage();
  const requests = [], errors = [];
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  await page.setViewport({ width, height, isMobile: phone, hasTouch: phone });
  await page.evaluateOnNewDocument(() => new MutationObserver(() => {
    const loads = ['navigation', 'resource'].flatMap((type) => performance.getEntriesByType(type));
    window.firstPictureBytes ??= loads.reduce((sum, load) => sum + load.decodedBodySize, 0);
  }).observe(document, { subtree: true, attributeFilter: ['data-controls'] }));
  await page.goto(url, { timeout: 0 });
  await page.waitForSelector('body[data-controls]', { timeout: 300_000 })
    .catch((error) => { throw new Error(`${error} ${errors}`); });

  // The camera glides, so a picture counts once the next is the same.
  const shoot = async (name) => {
    for (let last, tries = 0; tries < 12; ++tries) {
      await page.evaluate(() => new Promise((done) => setTimeout(() => requestAnimationFrame(done), 200)));
      const picture = Buffer.from(await page.screenshot({ path: `${folder}/${name}.png` }));
      if (last?.equals(picture)) return;
      last = picture;
    }
  };
  await shoot('before');
  const { mouse, touchscreen } = page;
  const y = height / 2;
  await (phone ? touchscreen.touchStart(0.8 * width, y) : mouse.move(0.8 * width, y).then(() => mouse.down()));
  for (const x of [0.6 * width, 0.4 * width, 0.2 * width]) {
    await (phone ? touchscreen.touchMove(x, y) : mouse.move(x, y));
  }
  await (phone ? touchscreen.touchEnd() : mouse.up());
  await shoot('after');

  console.log(JSON.stringify({
    title: await page.title(),
    controls: await page.$eval('body', (body) => body.dataset.controls),
    firstPictureBytes: await page.evaluate(() => window.firstPictureBytes),
    requests: requests.filter((address) => address !== url && !/^(data|blob):/.test(address)),
    errors,
  }));
} finally {
  await browser.close();
}
