// A page on one origin calls an API on another four times, and prints what it could read, as JSON.

import { visit } from "./dashboard/browser.js";

const [pageUrl, apiUrl, token] = process.argv.slice(2);
if (!pageUrl || !apiUrl) {
  console.error("usage: with-browser.js PAGE_URL API_URL TOKEN");
  process.exit(2);
}

/** @param {{ url: string, authorization: string }} call */
async function callFourTimes({ url, authorization }) {
  const heard = [];
  for (const credentials of /** @type {const} */ (["omit", "omit", "omit", "include"])) {
    // Each URL is new, so each call has a preflight of its own.
    /** @type {Response | null} */
    const response = await fetch(`${url}?n=${heard.length}`, {
      method: "POST",
      headers: { authorization },
      credentials,
    }).catch(() => null);
    heard.push(
      response && {
        status: response.status,
        retryAfter: response.headers.get("retry-after"),
        remaining: response.headers.get("x-ratelimit-remaining"),
        body: await response.text(),
      },
    );
  }
  return heard;
}

await visit(pageUrl, {}, async (page) => {
  const call = { url: apiUrl, authorization: `Bearer ${token}` };
  console.log(JSON.stringify(await page.evaluate(callFourTimes, call)));
});
