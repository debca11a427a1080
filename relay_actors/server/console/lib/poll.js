const EVERY_MS = 2000;

/**
 * Calls `load(signal)` now, and then at intervals while the tab is in view. Gives a function that loads at once,
 * abandoning a load that is under way, whose answer would be out of date.
 */
export function poll(load, { onData, onError, signal, every = EVERY_MS }) {
  let timer, latest;

  async function refresh() {
    clearTimeout(timer);
    latest?.abort();
    if (signal.aborted) return;
    latest = new AbortController();
    const current = AbortSignal.any([signal, latest.signal]);
    try {
      const data = await load(current);
      if (!current.aborted) onData(data);
    } catch (error) {
      if (!current.aborted) onError(error);
    }
    if (!current.aborted) timer = setTimeout(() => document.hidden || refresh(), every);
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  refresh();
  return refresh;
}
