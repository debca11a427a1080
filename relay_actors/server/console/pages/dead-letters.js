import { get, path, post, remove } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clip, fault } from "../lib/format.js";
import { textOf } from "../lib/json.js";
import { actionButton, dialogButton } from "../parts/actions.js";
import { agentLink, badge, folded, heading, holdHeight, marks, when } from "../parts/display.js";
import { empty } from "../parts/states.js";
import { filteredWorklist } from "../parts/worklist.js";

const GONE = "Already gone: it was redriven or discarded elsewhere.";

export function deadLettersPage(route, signal) {
  const list = {
    load: (query, signal) => get("dead-letters", query, signal),
    card: letterCard,
    // They are listed in the order of their ids, so a new one can push another off the page.
    covers: ({ next }, id) => !next || id.localeCompare(next, "en", { numeric: true }) <= 0,
    nothing: () => empty("No dead letters", "Nothing has been given up."),
  };
  const top = heading("Dead letters", "Work that was given up. Mend the cause, then redrive it.");
  return h("div", { class: "page narrow" }, top, filteredWorklist(route, list, signal));
}

function letterCard(letter) {
  const { id, type, name, code, traceback, payload, at } = letter;
  let own;

  /** What this tab did is the truer account, whichever is heard of first. */
  function close(done) {
    own ??= done;
    holdHeight(element);
    patch(controls, h("span", { class: "outcome", role: "status" }, own ?? GONE));
  }

  async function redrive() {
    try {
      await post(path`dead-letters/${id}/redrive`);
      close("Sent again");
    } catch (error) {
      if (error.code !== "not_found" || !error.message.includes(id)) throw error;
      close();
    }
  }

  async function discard() {
    close((await remove(path`dead-letters/${id}`)).discarded ? "Discarded" : undefined);
    // The dialog would give the focus back to a button that is gone.
    setTimeout(() => element.focus());
  }

  const warning = {
    title: `Discard this ${type} of ${name}?`,
    text: [
      h("p", {}, "It was given up ", when(at), ` with ${clip(fault(letter), 200)}`),
      h("pre", {}, clip(textOf(payload, 0), 200)),
      h("p", {}, "This deletes it for good."),
    ],
    danger: true,
  };
  const controls = h(
    "div",
    { class: "buttons" },
    type !== "gap" && actionButton("Redrive", redrive, { tone: "primary" }),
    dialogButton("Discard", discard, warning),
  );
  const subject = type === "agent" || type === "message" ? agentLink(name) : name;
  const element = h(
    "article",
    { key: id, keep: true, class: "card stack", "aria-label": name, tabindex: -1 },
    h(
      "header",
      { class: "heading" },
      h(
        "div",
        {},
        h("div", { class: "title" }, h("h2", {}, subject), badge(code, "bad")),
        h("small", { class: "muted" }, type, " · ", when(at)),
        marks(letter),
      ),
      controls,
    ),
    h("p", {}, clip(fault(letter), 2000)),
    h("div", {}, folded("Payload", payload), traceback && folded("Traceback", traceback)),
  );
  return { element, close };
}
