import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { failureList, failureReader, LONG_LAG, queueLink, troubles } from "../overview/troubles.js";
import { chart } from "../parts/chart.js";
import { badge, card, heading, table, when } from "../parts/display.js";
import { limitReader, limitsCard } from "../parts/limits.js";
import { empty, live } from "../parts/states.js";

const FEWEST_MINUTES = 15;
const THROUGHPUT = [
  { member: "calls_completed", label: "Calls", tone: "busy" },
  { member: "agents_completed", label: "Agents", tone: "good" },
];
const ERRORS = [
  { member: "calls_failed", label: "Calls", tone: "warn" },
  { member: "agents_failed", label: "Agents", tone: "bad" },
];

const served = ({ workers }) => (workers ? count(workers) : badge("none", "bad"));
const heldBack = (throttled) => h("small", { class: "brief muted" }, `${count(throttled)} throttled`);
const lagging = ({ lag }) => (lag > LONG_LAG ? badge(duration(lag), "bad") : lag ? duration(lag) : "none");
const QUEUES = [
  ["Queue", (queue) => [queueLink(queue), " ", h("small", { class: "muted wide" }, queue.type)]],
  ["Waiting", ({ waiting, throttled }) => [count(waiting), throttled > 0 && heldBack(throttled)], "number"],
  ["Lag", lagging, "number"],
  ["On workers", ({ running }) => count(running), "number wide"],
  ["Workers", served, "number"],
];
const LISTENERS = [
  ["Group", ({ group }) => group],
  ["Lag", lagging, "number"],
  ["Last read", ({ last_read_at }) => when(last_read_at), "number wide"],
  ["Workers", served, "number"],
];
const hosted = (names) => h("span", { title: names.join(", ") }, count(names.length));
const WORKERS = [
  ["Worker", ({ id, alive }) => [id, " ", alive ? badge("alive", "good") : badge("lost", "bad")]],
  ["Actions", ({ actions }) => hosted(actions), "number"],
  ["Kinds", ({ kinds }) => hosted(kinds), "number"],
  ["Listeners", ({ listeners }) => hosted(listeners), "number wide"],
];

export function overviewPage(_, signal) {
  const [readFailures, readLimits] = [failureReader(), limitReader()];

  async function load(signal) {
    const overview = await get("overview", {}, signal);
    return { ...overview, failures: await readFailures(overview, signal), limits: await readLimits(signal) };
  }

  const view = live(load, render, signal);
  return h(
    "div",
    { class: "page" },
    heading("Overview", "What is running, what is waiting and what failed."),
    view.element,
  );
}

function render(overview) {
  const minutes = sinceFirstActivity(overview.minutes);
  const { listeners, workers, failures, limits, delivery_lag } = overview;
  const trouble = ({ lag, throttled }) => 2 * (lag > LONG_LAG) + (throttled > 0);
  const queues = overview.queues.toSorted((a, b) => trouble(b) - trouble(a));
  const note = h(
    "small",
    { class: "footnote muted" },
    "Lag is how long the oldest that is not throttled has waited. Agents on workers include those parked in memory. ",
    `Timers and effects between agents are ${delivery_lag < 1 ? "on time" : `${duration(delivery_lag)} overdue`}.`,
  );
  const queueTable = queues.length
    ? [table(QUEUES, queues, ({ type, name }) => `${type} ${name}`), note]
    : empty("No queues", "Each action and each kind of agent gets one when a worker announces it.");
  const workerTable = workers.length
    ? table(WORKERS, workers, ({ id }) => id)
    : empty("No workers", "Start one with ", h("code", {}, "relay-actors worker MODULE:APP"));
  const listenerTable = listeners.length
    ? table(LISTENERS, listeners, ({ group }) => group)
    : empty("No listeners", "A durable listener shows here with its lag.");
  return [
    troubles(overview),
    failureList(failures),
    h("div", { class: "tiles" }, tiles(overview)),
    h(
      "div",
      { class: "columns" },
      card("Completed each minute", chart(minutes, THROUGHPUT)),
      card("Failed each minute", chart(minutes, ERRORS)),
      card("Backlog", queueTable),
      h("div", { class: "stack" }, card("Workers", workerTable), card("Listeners", listenerTable), limitsCard(limits)),
    ),
  ];
}

function tiles({ workers, queues, agents, questions, dead_letters, minutes }) {
  const failed = minutes.reduce((sum, minute) => sum + minute.agents_failed, 0);
  const alive = workers.filter((worker) => worker.alive).length;
  const backlog = queues.reduce((sum, queue) => sum + queue.waiting, 0);
  const inState = (status, label, tone) => tile(label, agents[status] ?? 0, href("agents", "", { status }), tone);
  return [
    tile("Workers", alive, null, "bad", !alive),
    tile("Backlog", backlog, null, "bad", backlog && !alive),
    inState("running", "Agents running"),
    inState("parked", "Agents parked"),
    inState("blocked", "Agents blocked", "bad"),
    tile("Failed this hour", failed, href("agents", "", { cause: "failed" }), "bad"),
    tile("Questions", questions, href("questions"), "warn"),
    tile("Dead letters", dead_letters, href("dead-letters"), "bad"),
  ];
}

function tile(label, value, link, tone = "", notable = value > 0) {
  const attributes = { class: `card tile ${notable ? tone : ""}`, href: link };
  return h(link ? "a" : "div", attributes, h("span", {}, label), " ", h("strong", {}, count(value)));
}

function sinceFirstActivity(minutes) {
  const first = minutes.findIndex((minute) => [...THROUGHPUT, ...ERRORS].some(({ member }) => minute[member]));
  return minutes.slice(-Math.max(FEWEST_MINUTES, first < 0 ? 0 : minutes.length - first));
}
