// Over HTTP/1.1 all of a browser's windows share six connections to a host, and a request waits while streams hold
// them all. So the streams tell each other that they are there, and only the newest few stay connected.

const MOST_HELD = 3;
const TICK_MS = 1000;
const GONE_MS = 2500;

/** Calls `giveWay` each second in which this stream is in view, and is not one of those. */
export function whenCrowded(giveWay, signal) {
  if (/^h[23]/.test(performance.getEntriesByType("navigation")[0]?.nextHopProtocol)) return;
  const channel = new BroadcastChannel("relay-actors streams");
  const newer = new Map();
  let rank;

  /** The window that the person has turned to counts as the newest. */
  function renew() {
    rank = Date.now() + Math.random();
    newer.clear();
  }

  function tick() {
    if (document.hidden) return;
    channel.postMessage(rank);
    for (const [other, heardAt] of newer) if (Date.now() - heardAt > GONE_MS) newer.delete(other);
    if (newer.size >= MOST_HELD) giveWay();
  }

  channel.onmessage = ({ data }) => data > rank && newer.set(data, Date.now());
  addEventListener("focus", renew, { signal });
  const timer = setInterval(tick, TICK_MS);
  signal.addEventListener("abort", () => (clearInterval(timer), channel.close()));
  renew();
  tick();
}
