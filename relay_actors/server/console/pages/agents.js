// The list of agents, newest first. The gateway does all the searching and filtering.

import { get, newestAgents } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { awaited, count, plural } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { agentLink, heading, marks, stateBadge, table, when } from "../parts/display.js";
import { filtersOf } from "../parts/filters.js";
import { empty, live } from "../parts/states.js";

const STATES = ["queued", "running", "parked", "paused", "blocked", "exited"];
const CAUSES = ["completed", "failed", "released", "deadline", "budget", "crashed"];
const PAGE = 50;

const COLUMNS = [
  ["Name", (agent) => h("div", { class: "named" }, agentLink(agent.name), marks(agent))],
  ["Kind", ({ kind }) => kind, "wide"],
  ["State", stateBadge, "tight"],
  ["Waiting for", ({ waiting_on }) => h("div", { class: "brief muted" }, waiting_on.map(awaited).join(", ")), "wide"],
  ["Tokens", ({ usage }) => count(usage.input_tokens + usage.output_tokens), "number wide"],
  ["Active", ({ last_activity_at }) => when(last_activity_at), "number"],
];

export function agentsPage(route, signal) {
  const filters = filtersOf(route, () => ((pages = 1), view.refresh()), signal);
  const { values } = filters;
  let pages = 1;

  function load(signal) {
    const { search, kind, status, cause, parent } = values;
    const query = { search: search?.trim(), kind, status, cause, parent, ...filters.marks() };
    // A search ending in `*` is for a prefix, which an index can serve.
    if (query.search?.endsWith("*")) Object.assign(query, { search: null, prefix: query.search.slice(0, -1) });
    return newestAgents({ ...query, limit: PAGE }, pages, signal);
  }

  function render({ items, next }) {
    if (!items.length) return h("div", { class: "card" }, nothing());
    return [
      h(
        "div",
        { class: "card" },
        table(COLUMNS, items, ({ name }) => name),
      ),
      h(
        "div",
        { class: "buttons", tabindex: -1 },
        h("span", { class: "muted" }, next ? `The first ${count(items.length)}` : plural(items.length, "agent")),
        next && h("button", { onclick: () => (pages++, view.refresh()) }, "Show more"),
      ),
    ];
  }

  function nothing() {
    return filters.any()
      ? empty("No agents match", h("a", { href: href("agents") }, "Clear the filters"))
      : empty("No agents yet", "Each one that is spawned shows here.");
  }

  const option = (chosen) => (value) => h("option", { value, selected: value === chosen }, value);
  const select = (label, all, choose, ...options) =>
    h("select", { "aria-label": label, oninput: ({ target }) => filters.set(choose(target.value)) }, [
      h("option", { value: "" }, all),
      options,
    ]);

  const view = live(load, render, signal, 3000);
  const given = values.kind;
  const kinds = select("Kind", "All kinds", (kind) => ({ kind }), given && option(given)(given));
  const states = select(
    "State",
    "All states",
    (value) => (CAUSES.includes(value) ? { status: "", cause: value } : { status: value, cause: "" }),
    STATES.map(option(values.status)),
    h("optgroup", { label: "Exited as" }, CAUSES.map(option(values.cause))),
  );
  get("catalog", {}, signal).then(
    ({ agents, actors }) => {
      const others = Object.keys({ ...agents, ...actors }).filter((kind) => kind !== given);
      kinds.append(...others.sort().map(option()));
    },
    () => {}, // The list reports the same failure.
  );
  const search = filters.box("search", "Name", "Search by name", "search");
  return h(
    "div",
    { class: "page" },
    heading(
      "Agents",
      values.parent ? ["The children of ", agentLink(values.parent)] : "Living and exited, newest first.",
    ),
    h("search", { class: "filters" }, search, kinds, states, filters.markBoxes()),
    view.element,
  );
}
