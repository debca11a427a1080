import { getPages, path, post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { actionButton } from "../parts/actions.js";
import { agentLink, badge, folded, heading, when } from "../parts/display.js";
import { empty, live } from "../parts/states.js";

export function deadLettersPage(_, signal) {
  let pages = 1;

  function render({ items, next }) {
    if (!items.length) return empty("No dead letters", "Nothing has been given up.");
    return [items.map(letter), next && h("button", { onclick: () => (pages++, view.refresh()) }, "Show more")];
  }

  const view = live((signal) => getPages("dead-letters", { limit: 50 }, pages, signal), render, signal);
  const top = heading("Dead letters", "Work that was given up. Mend the cause, then redrive it.");
  return h("div", { class: "page narrow" }, top, view.element);
}

function letter({ id, type, name, code, error, traceback, payload, at }) {
  const redrive = async () => (await post(path`dead-letters/${id}/redrive`), `Sent to ${name} again`);
  const discard = async () => (await remove(path`dead-letters/${id}`), "Discarded");
  return h(
    "article",
    { key: id, class: "card stack", "aria-label": name },
    h(
      "header",
      { class: "heading" },
      h(
        "div",
        {},
        h("div", { class: "title" }, h("h2", {}, type === "agent" ? agentLink(name) : name), badge(code, "bad")),
        h("small", { class: "muted" }, type, " · ", when(at)),
      ),
      h(
        "div",
        { class: "buttons" },
        actionButton("Redrive", redrive, { tone: "primary" }),
        actionButton("Discard", discard, { warning: `This deletes the ${type} for good.` }),
      ),
    ),
    h("p", {}, clip(error, 2000)),
    h("div", {}, folded("Payload", payload), traceback && folded("Traceback", traceback)),
  );
}
