// Small pieces that several pages share.

import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip, relative } from "../lib/format.js";
import { textOf } from "../lib/json.js";
import { href } from "../lib/routes.js";

const TONES = { queued: "", running: "busy", parked: "", paused: "warn", completed: "good", released: "" };
const AGEING_MS = 5000;

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** An agent's state, or once it has exited, the cause. */
export function stateBadge({ state, cause }) {
  const word = cause ?? state;
  return badge(word, TONES[word] ?? "bad");
}

export const agentLink = (name) => h("a", { href: href("agents", name) }, name);

export function when(time) {
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));
}

// Cards that hold a form are not drawn again, so their times are kept true from here.
setInterval(() => {
  for (const time of document.querySelectorAll("time[datetime]")) time.firstChild.data = relative(time.dateTime);
}, AGEING_MS);

/** Its tenant and labels, each a link to the agents that share it. */
export function marks({ tenant, labels }) {
  const mark = (text, query) => h("a", { class: "badge", href: href("agents", "", query), title: text }, text);
  const pairs = Object.entries(labels ?? {}).map((pair) => pair.join("="));
  const own = tenant && !session.tenant && mark(tenant, { tenant });
  return (
    (own || pairs.length > 0) && h("div", { class: "marks" }, own, ...pairs.map((label) => mark(label, { label })))
  );
}

/** Marks a card as dealt with. It keeps its height, so that nothing below it moves, and any focus that it had. */
export function holdHeight(card) {
  if (card.classList.contains("closed")) return;
  // One whose buttons have not come to rest, as in a chat's past, has no place to keep.
  if (card.querySelector(".steady:not([aria-disabled])")) card.style.minHeight = `${card.offsetHeight}px`;
  card.classList.add("closed");
  if (card.matches(":has(button:focus)")) card.focus({ preventScroll: true });
}

export const payload = (value) => h("pre", { tabindex: 0 }, clip(textOf(value)));

export const folded = (title, value) => h("details", { key: title }, h("summary", {}, title), payload(value));

export function heading(title, subtitle) {
  return h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle)));
}

export function card(title, ...content) {
  return h("section", { key: title, class: "card", "aria-label": title }, h("h2", {}, title), content);
}

/** Names and values. A pair that is false is left out. */
export function facts(...pairs) {
  const entry = ([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "facts" }, pairs.filter(Boolean).map(entry));
}

/** A column is `[title, cell(row), class]`. The class "wide" hides it on a phone. */
export function table(columns, rows, keyOf) {
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}
