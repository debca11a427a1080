// The list of agents. The gateway filters by kind, state and parent; names are searched here.

import { findAgent, get, getPages } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { awaited, count } from "../lib/format.js";
import { href, remember } from "../lib/routes.js";
import { agentLink, heading, stateBadge, table, when } from "../parts/display.js";
import { empty, live } from "../parts/states.js";

const STATES = ["queued", "running", "parked", "blocked", "exited"];
const PAGE = 500;
const ROWS = 50;
const TYPING_MS = 150;

const COLUMNS = [
  ["Name", ({ name }) => agentLink(name)],
  ["Kind", ({ kind }) => kind, "wide"],
  ["State", stateBadge, "tight"],
  ["Waiting for", ({ waiting_on }) => h("div", { class: "brief muted" }, waiting_on.map(awaited).join(", ")), "wide"],
  ["Tokens", ({ usage }) => count(usage.input_tokens + usage.output_tokens), "number wide"],
  ["Active", ({ last_activity_at }) => when(last_activity_at), "number"],
];

export function agentsPage({ query }, signal) {
  const filters = { search: "", kind: "", status: "", parent: "", ...query };
  let pages = 1;
  let rows = ROWS;
  let typing;

  async function load(signal) {
    const { search, kind, status, parent } = filters;
    const { items, next } = await getPages("agents", { kind, status, parent, limit: PAGE }, pages, signal);
    const found = items.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
    // A whole name is found even if it is beyond the pages that were read.
    if (next && search && !(kind || status || parent) && !found.some(({ name }) => name === search)) {
      const exact = await findAgent(search, signal);
      if (exact) found.push(exact.status);
    }
    found.sort((a, b) => Date.parse(b.spawned_at) - Date.parse(a.spawned_at));
    return { found, read: items.length, more: Boolean(next) };
  }

  function render({ found, read, more }) {
    const shown = found.slice(0, rows);
    const scope = more ? `, from the first ${count(read)} agents by name` : "";
    return [
      h("div", { class: "card" }, shown.length ? table(COLUMNS, shown, ({ name }) => name) : nothing()),
      h(
        "div",
        { class: "buttons" },
        (shown.length > 0 || more) &&
          h("span", { class: "muted" }, `${count(shown.length)} of ${count(found.length)}, newest first${scope}`),
        found.length > rows &&
          h("button", { key: "rows", onclick: () => ((rows += ROWS), view.refresh()) }, "Show more"),
        more && h("button", { key: "pages", onclick: () => ((pages *= 2), view.refresh()) }, "Read further"),
      ),
    ];
  }

  function nothing() {
    return Object.values(filters).some(Boolean)
      ? empty("No agents match", h("a", { href: href("agents") }, "Clear the filters"))
      : empty("No agents yet", "Each one that is spawned shows here.");
  }

  function set(name, value) {
    filters[name] = value;
    rows = ROWS;
    remember("agents", "", filters);
    clearTimeout(typing);
    typing = setTimeout(view.refresh, TYPING_MS);
  }

  const bound = (name, label) => ({ "aria-label": label, oninput: (event) => set(name, event.target.value) });
  const option = (name) => (value) => h("option", { value, selected: value === filters[name] }, value);
  const select = (name, label, all, values) =>
    h("select", bound(name, label), h("option", { value: "" }, all), values.map(option(name)));

  const view = live(load, render, signal, 3000);
  const kinds = select("kind", "Kind", "All kinds", filters.kind ? [filters.kind] : []);
  get("catalog", {}, signal).then(
    ({ agents, actors }) =>
      kinds.append(
        ...Object.keys({ ...agents, ...actors })
          .filter((kind) => kind !== filters.kind)
          .sort()
          .map(option("kind")),
      ),
    () => {}, // The list reports the same failure.
  );
  return h(
    "div",
    { class: "page" },
    heading("Agents", filters.parent ? ["The children of ", agentLink(filters.parent)] : "Living and exited."),
    h(
      "search",
      { class: "filters" },
      h("input", { type: "search", placeholder: "Search by name", value: filters.search, ...bound("search", "Name") }),
      kinds,
      select("status", "State", "All states", STATES),
    ),
    view.element,
  );
}
