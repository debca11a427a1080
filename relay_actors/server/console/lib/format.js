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

export function dollars(usd) {
  const digits = usd > 0 && usd < 1 ? 4 : 2;
  return `$${usd.toLocaleString([], { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

/** A payload may be megabytes long, which would freeze the page. */
export function clip(text, length = 20_000) {
  if (text.length <= length) return text;
  const shown = start(text, length);
  return `${shown}… (${count(text.length - shown.length)} more characters)`;
}

/** At most `length` code units, ending between two characters as a reader sees them. */
export function start(text, length) {
  if (text.length <= length) return text;
  return text.slice(0, new Intl.Segmenter().segment(text.slice(0, length + 2)).containing(length).index);
}

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** An error with its type. */
export const fault = ({ error_type, error }) => [error_type, error].filter(Boolean).join(": ");

const WAITS = new Map([
  ["worker", (kind) => `its turn in the queue of ${kind}`],
  ["step", (name) => `the step ${name}`],
  ["permit", (name) => `a permit for ${name}`],
  ["limit", (name) => `room under the limit ${name}`],
  ["pause", (name) => `the end of the pause of ${name}`],
  ["larger_budget", (name) => `a larger budget for ${name}`],
  ["children", () => "its children to clean up"],
  ["budget", (name) => `room in the budget of ${name}`],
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
