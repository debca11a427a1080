import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { chart } from "../parts/chart.js";
import { badge, card, heading, table, when } from "../parts/display.js";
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
const QUEUES = [
  ["Queue", ({ name, type }) => [name, " ", h("small", { class: "muted" }, type)]],
  ["Waiting", ({ waiting }) => count(waiting), "number"],
  ["Running", ({ running }) => count(running), "number"],
  ["Workers", served, "number"],
];
const LISTENERS = [
  ["Group", ({ group }) => group],
  ["Lag", ({ lag }) => (lag ? duration(lag) : "none"), "number"],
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
  const view = live((signal) => get("overview", {}, signal), render, signal);
  return h(
    "div",
    { class: "page" },
    heading("Overview", "What is running, what is waiting and what failed."),
    view.element,
  );
}

function render(overview) {
  const minutes = sinceFirstActivity(overview.minutes);
  const { queues, listeners, workers } = overview;
  const queueTable = queues.length
    ? table(QUEUES, queues, ({ type, name }) => `${type} ${name}`)
    : empty("No queues", "Each action and each kind of agent gets one when a worker announces it.");
  const workerTable = workers.length
    ? table(WORKERS, workers, ({ id }) => id)
    : empty("No workers", "Start one with ", h("code", {}, "relay-actors worker MODULE:APP"));
  const listenerTable = listeners.length
    ? table(LISTENERS, listeners, ({ group }) => group)
    : empty("No listeners", "A durable listener shows here with its lag.");
  return [
    h("div", { class: "tiles" }, tiles(overview)),
    h(
      "div",
      { class: "columns" },
      card("Completed each minute", chart(minutes, THROUGHPUT)),
      card("Failed each minute", chart(minutes, ERRORS)),
      card("Backlog", queueTable),
      h("div", { class: "stack" }, card("Workers", workerTable), card("Listeners", listenerTable)),
    ),
  ];
}

function tiles({ workers, queues, agents, questions, dead_letters, dropped_dead_letters: dropped }) {
  const alive = workers.filter((worker) => worker.alive).length;
  const backlog = queues.reduce((sum, queue) => sum + queue.waiting, 0);
  const inState = (status, label, tone) => tile(label, agents[status] ?? 0, href("agents", "", { status }), tone);
  return [
    tile("Workers", alive),
    tile("Backlog", backlog, null, alive ? "" : "bad"),
    inState("running", "Agents running"),
    inState("parked", "Agents parked"),
    inState("blocked", "Agents blocked", "bad"),
    tile("Questions", questions, href("questions"), "warn"),
    tile(dropped ? `Dead letters (${count(dropped)} more lost)` : "Dead letters", dead_letters, href("dead-letters"), "bad"),
  ];
}

function tile(label, value, link, tone = "") {
  const attributes = { class: `card tile ${value ? tone : ""}`, href: link };
  return h(link ? "a" : "div", attributes, h("span", {}, label), " ", h("strong", {}, count(value)));
}

function sinceFirstActivity(minutes) {
  const first = minutes.findIndex((minute) => [...THROUGHPUT, ...ERRORS].some(({ member }) => minute[member]));
  return minutes.slice(-Math.max(FEWEST_MINUTES, first < 0 ? 0 : minutes.length - first));
}
