// From an agent's log to spans: things that took time, or happened at a moment. No DOM here.

import { awaited, clip, fault, start } from "../lib/format.js";
import { parse, textOf } from "../lib/json.js";

const MOST_KEPT = 2000;

const MOMENTS = new Map([
  ["agent.spawned", (e) => ["spawned", e.kind, { Input: e.input }]],
  ["agent.continued", (e) => ["continued", "with a new input", { Input: e.input }]],
  ["agent.ready", (e) => ["started", "on a worker", { Worker: e.worker }]],
  ["agent.resumed", (e) => ["resumed", `after a ${e.reason}`, { Worker: e.worker }]],
  ["agent.progress", (e) => ["progress", line(e.data), { Data: e.data }]],
  ["agent.result", (e) => [e.final ? "result" : "interim", line(e.data), { Data: e.data, Metadata: e.metadata }]],
  ["agent.blocked", (e) => ["blocked", line(e.error), { Error: e.error, Traceback: e.traceback }, "failed"]],
  ["agent.paused", (e) => ["paused", by(e)]],
  ["agent.unpaused", (e) => ["unpaused", by(e)]],
  ["agent.cancelled", (e) => ["cancelled", line(e.reason ?? ""), { Reason: e.reason }]],
  [
    "agent.exited",
    (e) => ["exited", `${e.cause} ${by(e)}`.trim(), { Error: e.error }, endedWell(e) ? "done" : "failed"],
  ],
  ["message.received", (e) => ["received", line(e.data), { From: e.sender.name, Data: e.data }]],
  ["message.replied", (e) => ["replied", line(e.data), { Data: e.data }]],
  ["text.completed", (e) => ["text", line(e.data?.text), { Text: e.data?.text }]],
]);
// Pieces of something that has a span of its own.
const UNSHOWN = /^((text|reasoning)\.delta|tool\.progress|subagent\.(started|finished)|turn\.(started|joined|ended))$/;
const UNSHOWN_OPERATIONS = new Set(["now", "uuid", "spend", "first", "receive"]);
// These end twice: when they are accepted, and when their call or their child has ended.
const BEGIN_WORK = /^(invoke|spawn)\.\w+\.\d+$/;
// A fork can begin at these, and give them an outcome. What is done inside a step has no count in its id.
const FORK_POINT = /^(step|call|ask|receive)\.\w+\.\d+$/;

const line = (value) => start(textOf(value, 0), 200);
const by = (event) => (event.by ? `by ${event.by}` : "");
const endedWell = ({ cause }) => cause === "completed" || cause === "released";

export class Spans {
  /**
   * Each is `{events, label, title, details, start, end, state}`, where `events` are ids. While `state` is "open",
   * `end` is null. It may have been `kept` from an earlier run, be `forkable`, be about another `agent`, or have a
   * `note` on how it ended.
   */
  list = [];
  dropped = 0;
  #open = new Map();

  add(event) {
    const { type, data, op } = event;
    this.#finish("idle", event);

    if (MOMENTS.has(type)) {
      this.#prelude(event);
      this.#moment(event, ...MOMENTS.get(type)(event));
    } else if (type === "agent.idle") {
      const message = event.waiting_on.find((wait) => wait.type === "message");
      if (message) this.#begin("idle", event, "wait", `for ${awaited(message)}`);
    } else if (type === "question.asked") {
      this.#begin(op, event, "question", event.question, { Details: event.details });
    } else if (type === "question.answered") {
      this.#finish(op, event, { Answer: event.answer, By: event.by });
    } else if (type.startsWith("step.") || type.startsWith("operation.")) {
      this.#operation(event);
    } else if (type === "model.requested" || type === "tool.called") {
      const label = type.split(".")[0];
      // The same id again is a second attempt.
      this.#cutShort(`${label} ${data?.id}`, event);
      this.#begin(`${label} ${data?.id}`, event, label, line(data?.name ?? data?.model), {
        Arguments: data?.arguments,
      });
    } else if (/^(model\.(completed|failed)|tool\.completed)$/.test(type)) {
      this.#finish(`${type.split(".")[0]} ${data?.id}`, event, { Value: data?.value, Usage: data?.usage }, data?.error);
    } else if (!UNSHOWN.test(type)) {
      this.#moment(event, "event", type, { Data: data });
    }
  }

  /** What the start or the end of a run tells of, besides itself. */
  #prelude(event) {
    if (event.earlier_cause) {
      const title = `${event.earlier_cause}: ${line(event.earlier_error ?? "with no error")}`;
      this.#moment(event, "earlier run", title, { Error: event.earlier_error }, "earlier");
    }
    if (event.type !== "agent.exited" && event.type !== "agent.continued") return;
    for (const key of this.#open.keys()) this.#cutShort(key, event, BEGIN_WORK.test(key) ? "no outcome" : undefined);
    // A step is recorded only when it ends.
    for (const { type, subject } of event.waiting_on ?? []) {
      if (type === "step" || type === "permit") this.#moment(event, "step", subject, {}, "cut").note = "cut short";
    }
  }

  #operation(event) {
    const { type, op, operation, name, value, code, traceback, seconds } = event;
    if (UNSHOWN_OPERATIONS.has(operation)) return;
    const error = type.endsWith(".failed") ? fault(event) || code : null;
    const last = this.list.at(-1);
    if (type === "step.completed" && name === "model" && last?.label === "model") {
      // A model's request has a span already, which begins inside the step.
      return Object.assign(last, { forkable: true, forkAt: event.id }).events.push(event.id);
    }
    if (operation === "outcome") {
      const key = op.replace(/\.outcome$/, "");
      const ending = key.startsWith("spawn.") && value ? childEnding(value.final, value.exit) : { Value: value };
      return this.#finish(key, event, { Traceback: traceback, ...ending }, error ?? ending.Error);
    }
    if (operation === "ask" && !event.kept) return code && this.#cutShort(op, event, "expired");

    if (type === "operation.started") this.#cutShort(op, event);
    if (!this.#open.has(op)) {
      const span = this.#begin(op, event, operation === "ask" ? "question" : operation, titleOf(event), given(event));
      span.agent = event.child ?? (operation === "wait" || operation === "release" ? name : null);
      if (!event.kept) span.start -= 1000 * (seconds ?? 0);
    }
    if (type === "operation.started" || (BEGIN_WORK.test(op) && !error)) return;
    if (operation === "wait" && code === "timed_out") return this.#cutShort(op, event, "timed out");
    const details = operation === "wait" && value ? childEnding(value, value) : { Value: shownValue(event) };
    this.#finish(op, event, { Traceback: traceback, ...details }, error ?? details.Error);
  }

  #moment(event, label, title, details, state = "done") {
    const span = this.#begin(null, event, label, title, details);
    return Object.assign(span, { end: span.start, state });
  }

  #begin(key, { id, at, op, kept }, label, title, details) {
    const span = { events: [id], key, label, title, details: texts(details), start: Date.parse(at), end: null, kept };
    Object.assign(span, { number: this.dropped + this.list.length, state: "open" });
    Object.assign(span, { forkAt: id, forkable: FORK_POINT.test(op) || BEGIN_WORK.test(op) });
    if (key) this.#open.set(key, span);
    this.list.push(span);
    if (this.list.length > MOST_KEPT) {
      this.list.shift();
      this.dropped++;
    }
    return span;
  }

  #finish(key, { id, at }, details, error) {
    const span = this.#open.get(key);
    if (!span) return;
    this.#open.delete(key);
    span.events.push(id);
    span.details.push(...texts({ Error: error, ...details }));
    return Object.assign(span, { end: Date.parse(at), state: error == null ? "done" : "failed" });
  }

  #cutShort(key, event, note = "cut short") {
    Object.assign(this.#finish(key, event) ?? {}, { state: "cut", note });
  }
}

function titleOf({ operation, name, child, arguments: given }) {
  if (operation === "sleep") return `${given} s`;
  return operation === "ask" ? (decoded(given) ?? given) : (child ?? name);
}

/** The log holds the first 200 bytes of their JSON: a list, or a list and the named ones. */
function given({ operation, arguments: text }) {
  if (!text) return operation === "step" ? { Arguments: "Not recorded. See App(record_arguments=True)." } : {};
  if (["sleep", "ask"].includes(operation) || text === "[]") return {};
  const whole = decoded(text);
  return whole === undefined ? { "Arguments, cut short": text.replace(/…?$/, "…") } : { Arguments: whole };
}

function decoded(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** The values of other operations are the engine's own records. */
function shownValue({ operation, value }) {
  return ["step", "call", "ask", "patched"].includes(operation) ? value : null;
}

/** Both are entries of the child's log, in which payloads are JSON text. */
function childEnding(result, exit) {
  const failed = exit?.cause && exit.cause !== "completed";
  const error = failed ? [exit.cause, fault(exit)].filter(Boolean).join(": ") : null;
  return { Error: error, Value: result?.data && decoded(result.data), Exited: failed ? null : exit?.cause };
}

function texts(details = {}) {
  return Object.entries(details).flatMap(([name, value]) => (value == null ? [] : [[name, clip(textOf(value))]]));
}
