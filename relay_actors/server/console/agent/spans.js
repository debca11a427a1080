// From an agent's log to spans: things that took time, or happened at a moment. No DOM here.

import { awaited, clip } from "../lib/format.js";
import { textOf } from "../lib/json.js";

const MOST_KEPT = 2000;

const MOMENTS = new Map([
  ["agent.spawned", (e) => ["spawned", e.kind, { Input: e.input }]],
  ["agent.continued", (e) => ["continued", "with a new input", { Input: e.input }]],
  ["agent.ready", (e) => ["started", "on a worker", { Worker: e.worker }]],
  ["agent.resumed", (e) => ["resumed", `after a ${e.reason}`, { Worker: e.worker }]],
  ["agent.progress", (e) => ["progress", line(e.data), { Data: e.data }]],
  ["agent.result", (e) => [e.final ? "result" : "interim", line(e.data), { Data: e.data, Metadata: e.metadata }]],
  ["agent.blocked", (e) => ["blocked", line(e.error), { Error: e.error }, "failed"]],
  ["agent.exited", (e) => ["exited", e.cause, { Error: e.error }, ENDED_WELL.has(e.cause) ? "done" : "failed"]],
  ["message.received", (e) => ["received", line(e.data), { From: e.sender.name, Data: e.data }]],
  ["message.replied", (e) => ["replied", line(e.data), { Data: e.data }]],
  ["text.completed", (e) => ["text", line(e.data?.text), { Text: e.data?.text }]],
]);
const ENDED_WELL = new Set(["completed", "released"]);
// Pieces of something that has a span of its own.
const UNSHOWN = /^((text|reasoning)\.delta|tool\.progress|subagent\.(started|finished))$/;
const UNSHOWN_OPERATIONS = new Set(["now", "uuid", "spend", "first", "outcome", "receive"]);

const line = (value) => textOf(value, 0).slice(0, 200);

export class Spans {
  /** Each is `{id, label, title, details, start, end, state}`. While `state` is "open", `end` is null. */
  list = [];
  dropped = 0;
  #open = [];

  add(event) {
    const { type, data } = event;
    const at = Date.parse(event.at);
    const begin = (key, label, title, details) => this.#begin(event.id, at, key, label, title, details);
    this.#finish("idle", at);

    if (MOMENTS.has(type)) {
      if (type === "agent.exited") this.#cutShort(() => true, at);
      const [label, title, details, state = "done"] = MOMENTS.get(type)(event);
      Object.assign(begin(null, label, title, details), { end: at, state });
    } else if (type === "agent.idle") {
      const message = event.waiting_on.find((wait) => wait.type === "message");
      if (message) begin("idle", "wait", `for ${awaited(message)}`);
    } else if (type === "question.asked") {
      begin(`question ${event.question_id}`, "question", event.question, { Details: event.details });
    } else if (type === "question.answered") {
      this.#finish(`question ${event.question_id}`, at, { Answer: event.answer, By: event.by });
    } else if (type.startsWith("step.") || type.startsWith("operation.")) {
      this.#operation(event, at, begin);
    } else if (type === "model.requested" || type === "tool.called") {
      const label = type.split(".")[0];
      // The same id again is a second attempt.
      this.#cutShort(({ key }) => key === `${label} ${data?.id}`, at);
      begin(`${label} ${data?.id}`, label, line(data?.name ?? data?.model), { Arguments: data?.arguments });
    } else if (/^(model\.(completed|failed)|tool\.completed)$/.test(type)) {
      this.#finish(`${type.split(".")[0]} ${data?.id}`, at, { Value: data?.value, Usage: data?.usage }, data?.error);
    } else if (!UNSHOWN.test(type)) {
      Object.assign(begin(null, "event", type, { Data: data }), { end: at, state: "done" });
    }
  }

  #operation({ type, operation, name, arguments: given = "", value, code, error, traceback, seconds }, at, begin) {
    if (UNSHOWN_OPERATIONS.has(operation)) return;
    // A model's request has a span already.
    if (type === "step.completed" && name === "model" && this.list.at(-1)?.label === "model") return;
    if (operation === "ask") {
      // The record of a question that ran out has its words, but not its id.
      const asked = ({ label, title }) => label === "question" && JSON.stringify(title).startsWith(given.slice(0, 60));
      const expired = code && this.#open.find(asked);
      if (expired) this.#cutShort((span) => span === expired, at);
      return;
    }
    const key = JSON.stringify([operation, name, given]);
    if (type === "operation.started" || !this.#open.some((span) => span.key === key)) {
      const title = operation === "sleep" ? `${given} s` : name;
      begin(key, operation, title, { Arguments: given || null }).start -= 1000 * (seconds ?? 0);
    }
    if (type === "operation.started") return;
    // The others' values are the engine's own records.
    const shown = operation === "step" || operation === "call" ? value : null;
    this.#finish(key, at, { Value: shown, Traceback: traceback }, type.endsWith(".failed") ? (error ?? code) : null);
  }

  #begin(id, start, key, label, title, details) {
    const span = { id, key, label, title, details: texts(details), start, end: null, state: "open" };
    if (key) this.#open.push(span);
    this.list.push(span);
    if (this.list.length > MOST_KEPT) {
      this.list.shift();
      this.dropped++;
    }
    return span;
  }

  #finish(key, end, details, error) {
    const index = this.#open.findIndex((span) => span.key === key);
    if (index < 0) return;
    const [span] = this.#open.splice(index, 1);
    span.details.push(...texts({ Error: error, ...details }));
    Object.assign(span, { end, state: error == null ? "done" : "failed" });
  }

  #cutShort(matches, end) {
    for (const span of this.#open.filter(matches)) Object.assign(span, { end, state: "cut" });
    this.#open = this.#open.filter((span) => span.state === "open");
  }
}

function texts(details = {}) {
  return Object.entries(details).flatMap(([name, value]) => (value == null ? [] : [[name, clip(textOf(value))]]));
}
