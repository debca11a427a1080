// What is wrong, for the top of the overview: each thing by name, with a link to its cause.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, count, duration, fault, plural } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { agentLink, badge, card, folded, when } from "../parts/display.js";
import { fullLimit } from "../parts/limits.js";

const MOST_FAILURES = 5;
const MOST_LIMITS = 3;
const MOST_READ = 200;
// A burst is worked off sooner than this.
export const LONG_LAG = 30;

export const queueLink = ({ type, name }) =>
  type === "agent" ? h("a", { href: href("agents", "", { kind: name }) }, name) : name;

/** A function that gives the latest failures of an overview. It reads only as many events as the counts have gained. */
export function failureReader() {
  let known = new Map();

  async function readOn(of, minute, signal, { read, latest, after } = { read: 0, latest: [] }) {
    const limit = Math.min(minute[`${of}_failed`] - read, MOST_READ);
    if (limit <= 0) return { read, latest, after };
    const { items } = await get("failures", { of, minute: minute.at, after, limit }, signal);
    latest = [...latest, ...items].slice(-MOST_FAILURES);
    return { read: read + limit, latest, after: latest.at(-1)?.cursor };
  }

  return async ({ minutes }, signal) => {
    const wanted = new Map();
    const failures = [];
    for (const of of ["agents", "calls"]) {
      const found = [];
      for (const minute of minutes.toReversed()) {
        if (found.length >= MOST_FAILURES || !minute[`${of}_failed`]) continue;
        const key = `${of} ${minute.at}`;
        wanted.set(key, await readOn(of, minute, signal, known.get(key)));
        found.unshift(...wanted.get(key).latest);
      }
      failures.push(...found.slice(-MOST_FAILURES));
    }
    known = wanted;
    return failures.sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  };
}

export function troubles(overview) {
  const { workers, queues, limits, listeners, agents, dead_letters, dropped_dead_letters, delivery_lag } = overview;
  const holding = limits.filter(({ is_full, queued }) => is_full && queued > 0).slice(0, MOST_LIMITS);
  const link = (text, ...address) => h("a", { href: href(...address) }, text);
  const alive = workers.some((worker) => worker.alive);
  const found = [
    !alive && (queues.length > 0 || workers.length > 0) && ["No worker is running."],
    ...workers.map(({ id, alive }) => !alive && [`The worker ${id} is lost.`]),
    ...queues.map(stuck),
    ...holding.map(fullLimit),
    ...listeners.map(({ group, lag }) => lag > LONG_LAG && [`The listener ${group} is ${duration(lag)} behind.`]),
    delivery_lag > LONG_LAG && [`Timers and effects between agents are ${duration(delivery_lag)} overdue.`],
    agents.blocked > 0 && [link(plural(agents.blocked, "blocked agent"), "agents", "", { status: "blocked" })],
    agents.paused > 0 && [link(plural(agents.paused, "paused agent"), "agents", "", { status: "paused" })],
    dead_letters > 0 && [link(plural(dead_letters, "dead letter"), "dead-letters")],
    dropped_dead_letters > 0 && [`${plural(dropped_dead_letters, "dead letter")} did not fit, and got lost.`],
  ].filter(Boolean);
  const items = found.map((words) => h("li", {}, words));
  return items.length > 0 && card("Needs attention", h("ul", { class: "troubles" }, items));
}

function stuck(queue) {
  const { waiting, workers, lag } = queue;
  if (waiting && !workers) return ["No worker serves ", queueLink(queue), `, and ${count(waiting)} wait.`];
  return lag > LONG_LAG && ["The oldest in the queue of ", queueLink(queue), ` has waited ${duration(lag)}.`];
}

export function failureList(failures) {
  return failures.length > 0 && card("Recent failures", h("ul", { class: "failures" }, failures.map(failure)));
}

function failure(event) {
  const { id, at, action, agent, caller, cause, input, traceback } = event;
  const from = caller && [" called by ", caller.type === "agent" ? agentLink(caller.name) : caller.name];
  const summary = h(
    "summary",
    {},
    h("span", { class: "brief" }, badge(cause ?? "call", "bad"), " ", action ?? agentLink(agent), from),
    h("span", { class: "brief muted" }, clip(fault(event), 300)),
    h("small", { class: "muted" }, when(at)),
  );
  const body = [h("p", {}, clip(fault(event), 2000)), action && folded("Input", input)];
  return h("li", { key: id }, h("details", {}, summary, body, traceback && folded("Traceback", traceback)));
}
