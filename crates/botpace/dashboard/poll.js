// Runs the page's refresh once a second, never two at a time, and not while the page is hidden.

const PERIOD_MS = 1000;

let wake = () => {};
let isWanted = false;

/** Refreshes now, or as soon as the refresh under way has ended. */
export function refreshSoon() {
  isWanted = true;
  wake();
}

/** @param {() => Promise<void>} refresh */
export async function poll(refresh) {
  document.addEventListener("visibilitychange", refreshSoon);
  for (;;) {
    isWanted = false;
    if (!document.hidden) await refresh().catch(reportError);
    if (isWanted) continue;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      // On the beat, so that countdowns step evenly however long a refresh takes.
      setTimeout(resolve, PERIOD_MS - (Date.now() % PERIOD_MS));
    });
  }
}

/**
 * For what is costly to fetch. The result calls `refresh` only if it has not within the period, or
 * if its argument has changed since.
 *
 * @template T
 * @param {number} periodMs
 * @param {(argument: T) => Promise<void>} refresh
 * @returns {(argument: T) => Promise<void>}
 */
export function throttled(periodMs, refresh) {
  let last = { at: -Infinity, key: "" };
  return async (argument) => {
    const [at, key] = [performance.now(), JSON.stringify(argument)];
    if (key === last.key && at - last.at < periodMs) return;
    await refresh(argument);
    last = { at, key };
  };
}
