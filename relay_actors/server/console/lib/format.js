export const count = (number) => number.toLocaleString("en");

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(Math.max(0, seconds) * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** "3 min ago" or "in 2 h". */
export function relative(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (Math.abs(seconds) < 10) return seconds < -2 ? "in a moment" : "just now";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

export function clock(time, timeStyle = "medium") {
  return new Date(time).toLocaleTimeString([], { timeStyle, hourCycle: "h23" });
}

export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;

/** A payload may be megabytes long, which would freeze the page. */
export function clip(text, length = 20_000) {
  return text.length > length ? `${text.slice(0, length)}… (${count(text.length - length)} more characters)` : text;
}

const WAITS = new Map([
  ["worker", (kind) => `a worker for ${kind}`],
  ["step", (name) => `the step ${name}`],
  ["permit", (name) => `a permit for ${name}`],
  ["call", (name) => `the action ${name}`],
  ["agent", (name) => `the agent ${name}`],
  ["message", (type) => (type === "any" ? "a message" : `a message of type ${type}`)],
  ["question", (question) => `an answer to “${question}”`],
  ["timer", (length) => `a timer of ${length}`],
  ["resume", () => "a fix to its code, and a resume"],
]);

/** What follows "waiting for". */
export function awaited({ type, subject }) {
  return WAITS.get(type)?.(subject) ?? `${type} ${subject}`;
}
