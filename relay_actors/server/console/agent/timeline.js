// An agent's spans as rows with bars on one axis, following its log.

import { path } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clock, count, duration } from "../lib/format.js";
import { follow } from "../lib/stream.js";
import { agentLink } from "../parts/display.js";
import { loading, problem } from "../parts/states.js";
import { forkButton } from "./controls.js";
import { Spans } from "./spans.js";

const ROWS = 100;
const DRAW_MS = 100;
const IDLE_MS = 1000;
const WAITS = new Set(["wait", "sleep", "question"]);

/** Gives the `element`, and `mark(id)`, which singles out the row of that event. */
export function timeline(name, signal, { forkable } = {}) {
  const element = h("div", { class: "stack" }, loading());
  const spans = new Spans();
  let rows = ROWS;
  let trouble, drawing, marked;

  function draw() {
    drawing = null;
    const shown = spans.list.slice(-rows);
    const hidden = spans.list.length - shown.length;
    const now = Date.now();
    const place = axis(shown, now);
    patch(
      element,
      trouble && problem(trouble),
      hidden > 0 && h("button", { onclick: () => ((rows += ROWS), draw()) }, `Show earlier (${count(hidden)})`),
      !hidden && spans.dropped > 0 && h("p", { class: "muted" }, `${count(spans.dropped)} earlier rows are left out.`),
      h(
        "ol",
        { class: "timeline" },
        shown.map((span) => {
          const fork = forkable && span.forkable && forkButton(name, span);
          return row(span, { place, now, fork, marked: span.events.includes(marked) });
        }),
      ),
    );
  }

  const drawSoon = () => (drawing ??= setTimeout(draw, DRAW_MS));
  const growing = setInterval(() => !document.hidden && spans.list.some(({ end }) => end === null) && drawSoon(), 1000);
  signal.addEventListener("abort", () => clearInterval(growing));
  follow(path`agents/${name}/stream`, {
    onData: (event) => (spans.add(event), drawSoon()),
    onError: (error) => ((trouble = error), drawSoon()),
    signal,
  });
  return { element, mark: (id) => ((marked = id), drawSoon()) };
}

/** Gives a time's place, from 0 to 100. Waits for a message are shortened, or a chat's would squeeze out its turns. */
function axis(spans, now) {
  const idle = spans.filter(({ key }) => key === "idle");
  const skipped = (time, { start, end }) => Math.max(0, Math.min(time, end ?? now) - start - IDLE_MS);
  const busy = (time) => idle.reduce((rest, span) => rest - skipped(time, span), time);
  const from = busy(Math.min(...spans.map(({ start }) => start)));
  const to = busy(Math.max(...spans.map(({ end }) => end ?? now)));
  return (time) => (100 * (busy(time) - from)) / Math.max(1, to - from);
}

function row(
  { number, key, label, title, details, start, end, state, kept, note, agent },
  { place, now, fork, marked },
) {
  const length = (end ?? now) - start;
  const left = place(start);
  const bar = h("i", { style: { left: `${left}%`, width: `${place(end ?? now) - left}%` } });
  const ending = note ?? { open: "so far", failed: key && "failed" }[state];
  const words = [kept ? "kept" : length > 0 && duration(length / 1000), ending];
  const summary = h(
    "summary",
    {},
    h("time", { class: "muted wide" }, clock(start)),
    h("span", { class: "label" }, label),
    h("span", { class: "brief" }, title),
    h("span", { class: "track wide" }, bar),
    h("span", { class: "length" }, words.filter(Boolean).join(", ")),
  );
  const detail = ([name, text]) => [h("h3", {}, name), h("pre", { tabindex: 0 }, text)];
  const body = h(
    "div",
    {},
    kept && h("p", { class: "muted" }, "Kept from an earlier run, or given by a fork. It did not run again."),
    agent && [h("h3", {}, "Agent"), agentLink(agent)],
    [["At", new Date(start).toISOString()], ...details].map(detail),
    fork && h("p", {}, fork),
  );
  const classes = [state, WAITS.has(label) && "waiting", kept && "kept", marked && "marked"].filter(Boolean);
  return h("li", { key: number, class: classes.join(" ") }, h("details", {}, summary, body));
}
