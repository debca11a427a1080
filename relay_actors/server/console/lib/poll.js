import { outageReporter } from "./outage.js";

const EVERY_MS = 2000;
const SLOW_MS = 4000;
const SLOW = "The gateway is slow to answer: it or Redis may be down.";

/**
 * Calls `load(signal)` now, and then at intervals while the tab is in view. Gives a function that loads at once,
 * abandoning a load that is under way, whose answer would be out of date. A slow load or a temporary error is reported
 * as an outage.
 */
export function poll(load, { onData, onError, signal, every = EVERY_MS }) {
  const report = outageReporter(signal);
  let timer, latest;

  async function refresh() {
    clearTimeout(timer);
    latest?.abort();
    if (signal.aborted) return;
    latest = new AbortController();
    const current = AbortSignal.any([signal, latest.signal]);
    const slow = setTimeout(report, SLOW_MS, SLOW);
    let pause = every;
    try {
      const data = await load(current);
      if (current.aborted) return;
      report(null);
      onData(data);
    } catch (error) {
      if (current.aborted) return;
      report(error.temporary && error.message);
      onError?.(error);
      if (error.temporary) pause = EVERY_MS;
    } finally {
      clearTimeout(slow);
    }
    timer = setTimeout(() => document.hidden || refresh(), pause);
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  addEventListener("acted", refresh, { signal });
  refresh();
  return refresh;
}
