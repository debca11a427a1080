// The chats of a kind, and one of them.

import { conversation } from "../chat/conversation.js";
import { findAgent, get, newestAgents, session } from "../lib/api.js";
import { h, randomId } from "../lib/dom.js";
import { href } from "../lib/routes.js";
import { when } from "../parts/display.js";
import { empty, live } from "../parts/states.js";

const MOST_READ = 100;
const MOST_LISTED = 30;

export function chatPage({ name, query }, signal) {
  const opened = new AbortController();

  async function load(signal) {
    const [catalog, agent] = await Promise.all([get("catalog", {}, signal), name ? findAgent(name, signal) : null]);
    return { described: new Map(Object.entries(catalog.agents)), status: agent?.status };
  }

  function render({ described, status }) {
    const kinds = [...described.keys()].sort();
    const kind = status?.kind ?? query.kind ?? kinds.find((each) => /chat/i.test(each)) ?? kinds[0];
    if (!kind) return empty("Nothing to chat with", "No worker has announced a kind of agent.");
    opened.abort();
    const proposed = `${session.tenant ? `${session.tenant}:` : ""}${kind}-${randomId(3)}`;
    const chat = { kind, name: name || proposed, named: Boolean(name) };
    const talk = conversation({ ...chat, info: described.get(kind) }, signal);
    return h("div", { key: "chat", class: "chat" }, chats(chat, [...new Set([...kinds, kind])], signal), talk);
  }

  // This loads until there is something to show, and then no more.
  return h("div", { class: "page full" }, live(load, render, AbortSignal.any([signal, opened.signal])).element);
}

function chats({ kind, name: current }, kinds, signal) {
  function link({ name, last_activity_at }) {
    const attributes = { key: name, href: href("chat", name), "aria-current": name === current && "page" };
    return h(
      "a",
      attributes,
      h("span", { class: "brief" }, name),
      h("small", { class: "muted" }, when(last_activity_at)),
    );
  }

  function render({ items }) {
    const latest = items.toSorted((a, b) => Date.parse(b.last_activity_at) - Date.parse(a.last_activity_at));
    const all = items.length > MOST_LISTED && h("a", { href: href("agents", "", { kind }) }, "All of this kind…");
    return h("nav", { "aria-label": "Chats" }, latest.slice(0, MOST_LISTED).map(link), all);
  }

  const options = kinds.map((value) => h("option", { value, selected: value === kind }, value));
  // The kind that is chosen is always the kind that a message goes to.
  const onchange = ({ target }) => (location.hash = href("chat", "", { kind: target.value }));
  const select = h("select", { "aria-label": "Kind", onchange }, options);
  const start = !session.read_only && h("a", { class: "button", href: href("chat", "", { kind }) }, "New chat");
  const load = (signal) => newestAgents({ kind, limit: MOST_READ }, 1, signal);
  const view = live(load, render, signal, 3000);
  return h("aside", {}, h("div", { class: "buttons" }, select, start), view.element);
}
