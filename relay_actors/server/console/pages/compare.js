// Two runs side by side: where they first differ, how each came out, and their timelines.

import { timeline } from "../agent/timeline.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, count, dollars, duration, fault, plural } from "../lib/format.js";
import { textOf } from "../lib/json.js";
import { href } from "../lib/routes.js";
import { agentLink, card, heading, payload, stateBadge, table } from "../parts/display.js";
import { empty, live } from "../parts/states.js";

const OUTCOMES = [
  ["State", stateBadge],
  ["Result", ({ result }) => result != null && clip(textOf(result, 0), 500)],
  ["Error", ({ error }) => error && clip(error, 500)],
  ["Time", ({ seconds }) => duration(seconds)],
  ["Steps", ({ steps_run, steps_kept }) => `${count(steps_run)} run${steps_kept ? `, ${count(steps_kept)} kept` : ""}`],
  ["Tokens", ({ usage }) => count(usage.input_tokens + usage.output_tokens)],
  ["Cost", ({ usage }) => usage.usd > 0 && dollars(usage.usd)],
];

export function comparePage({ name, query }, signal) {
  const names = [name, query.with ?? ""];
  const top = heading("Compare", "Two runs, and where they first differ.");
  const content = names.every(Boolean)
    ? comparison(names, signal)
    : empty("Name two agents", "Such as a fork and its source, or two runs on one input.");
  return h("div", { class: "page compared" }, top, chooser(names), content);
}

function chooser(names) {
  const inputs = ["First agent", "Second agent"].map((label, side) =>
    h("input", { "aria-label": label, placeholder: label, value: names[side], required: true }),
  );

  function onsubmit(event) {
    event.preventDefault();
    const [first, second] = inputs.map(({ value }) => value.trim());
    location.hash = href("compare", first, { with: second });
  }

  return h("form", { class: "filters", onsubmit }, inputs, h("button", {}, "Compare"));
}

function comparison(names, signal) {
  // It reads both logs whole, so it stops once they have ended.
  const ended = new AbortController();
  let timelines, logs;

  function render({ difference, a, b }) {
    if (a.state === "exited" && b.state === "exited") ended.abort();
    timelines ??= names.map((name) => timeline(name, signal, { forkable: true }));
    const events = [difference?.a, difference?.b];
    timelines.forEach(({ mark }, side) => mark(events[side]?.id));
    const columns = [a, b].map((run) => [agentLink(run.name), ([, cell]) => cell(run)]);
    const rows = OUTCOMES.filter(([, cell]) => cell(a) || cell(b));
    const sides = (content) => h("div", { class: "columns" }, names.map(content));
    const side = (name, index) => h("div", {}, h("h3", {}, name), described(events[index]));
    const log = (name, index) => h("section", { class: "card" }, h("h2", {}, name), timelines[index].element);
    logs ??= h("div", { keep: true }, sides(log));
    return [
      difference
        ? card(`They first differ after ${plural(difference.same, "record")} in common`, sides(side))
        : card("They do not differ", h("p", { class: "muted" }, "Their inputs, operations and outcomes are equal.")),
      card(
        "Outcomes",
        table([["", ([title]) => title, "muted"], ...columns], rows, ([title]) => title),
      ),
      logs,
    ];
  }

  const load = (signal) => get(path`agents/${names[0]}/diff/${names[1]}`, {}, signal);
  return live(load, render, AbortSignal.any([signal, ended.signal]), 3000).element;
}

function described(event) {
  if (!event) return h("p", { class: "muted" }, "It has nothing there.");
  const { type, operation, name, arguments: given, value, input, data, cause } = event;
  const outcome = fault(event) || (value ?? data ?? input ?? cause);
  return [h("p", { class: "muted" }, clip([operation ?? type, name, given].join(" "), 300)), payload(outcome)];
}
