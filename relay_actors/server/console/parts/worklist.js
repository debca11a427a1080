// A list of cards that several people work through at once. Nothing moves under a pointer: new cards join at the end,
// and one that is dealt with keeps its place until nobody is near it.

import { h } from "../lib/dom.js";
import { filtersOf } from "./filters.js";
import { empty, live } from "./states.js";

const PAGE = 50;
const CLOSED_MS = 10_000;

/**
 * `load(limit, signal)` gives a page, and `card(item)` gives `{element, close, hasDraft}`. An item that a page lacks is
 * closed, if the page `covers` it. `earlier` are items to show though they may be closed already.
 */
export function worklist({ load, card, covers = () => true, earlier = [], nothing }, signal) {
  const entries = new Map();
  let limit = PAGE;

  function render(page) {
    const listed = new Set(page.items.map(({ id }) => id));
    const add = (item) => entries.has(item.id) || entries.set(item.id, card(item));
    earlier.splice(0).forEach((item) => listed.has(item.id) || add(item));
    for (const [id, entry] of entries) {
      if (!entry.closedAt && !listed.has(id) && covers(page, id)) {
        entry.closedAt = Date.now();
        entry.close();
      }
      const inUse = view.element.matches(":hover") || entry.element.matches(":focus-within") || entry.hasDraft?.();
      if (Date.now() - entry.closedAt > CLOSED_MS && !inUse) entries.delete(id);
    }
    const open = [...entries.values()].filter(({ closedAt }) => !closedAt).length;
    const fresh = page.items.filter(({ id }) => !entries.has(id));
    fresh.slice(0, Math.max(0, limit - open)).forEach(add);
    const more = Boolean(page.next) || open + fresh.length > limit;
    return [
      [...entries.values()].map(({ element }) => element),
      more && h("button", { onclick: () => ((limit += PAGE), view.refresh()) }, "Show more"),
      !page.items.length && nothing?.(),
    ];
  }

  const view = live((signal) => load(limit, signal), render, signal);
  return view.element;
}

/** The same under filters by tenant and label, which `load` is given first. Each change of them begins a new list. */
export function filteredWorklist(route, { load, earlier, nothing, ...list }, signal) {
  const filters = filtersOf(route, show, signal);
  const slot = h("div");
  let shown;

  function show() {
    shown?.abort();
    shown = new AbortController();
    const marks = filters.marks();
    const narrowed = {
      load: (limit, signal) => load({ ...marks, limit }, signal),
      earlier: filters.any() ? [] : earlier?.(),
      nothing: filters.any() ? () => empty("Nothing matches", "Change or clear the filters.") : nothing,
    };
    slot.replaceChildren(worklist({ ...list, ...narrowed }, AbortSignal.any([signal, shown.signal])));
  }

  show();
  return [h("search", { class: "filters" }, filters.markBoxes()), slot];
}
