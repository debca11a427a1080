// Whether the gateway is out of reach. Each reader reports for itself, and the shell shows one notice for them all.

const troubles = new Map();

export const outage = () => troubles.values().next().value;

/** A function by which one reader reports a message, or that all is well. Its report ends with `signal`. */
export function outageReporter(signal) {
  function report(message) {
    const before = outage();
    if (message && !signal.aborted) troubles.set(report, message);
    else troubles.delete(report);
    if (outage() !== before) dispatchEvent(new Event("outage"));
  }

  signal.addEventListener("abort", () => report(null));
  return report;
}
