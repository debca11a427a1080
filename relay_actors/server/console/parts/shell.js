// What is around every page: the navigation, with its counts, and who is signed in.

import { get, hasToken, session } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/routes.js";

const SECTIONS = [
  { page: "", title: "Overview" },
  { page: "agents", title: "Agents" },
  { page: "questions", title: "Questions", counted: "questions" },
  { page: "dead-letters", title: "Dead letters", counted: "dead_letters" },
  { page: "chat", title: "Chat" },
];

export function shell(signOut, signal) {
  const nav = h("nav", { "aria-label": "Pages" });
  const main = h("main", { tabindex: -1 });
  let current;
  let overview = {};

  function link({ page, title, counted }) {
    const waiting = overview[counted] > 0 && h("span", { class: `count ${page}` }, count(overview[counted]));
    return h("a", { href: href(page), "aria-current": page === current && "page" }, title, " ", waiting);
  }

  function setCounts(latest) {
    overview = latest;
    patch(nav, SECTIONS.map(link));
  }

  // The page reports errors. Counts that cannot be read are only hidden.
  const load = (signal) => get("overview", {}, signal);
  const refresh = poll(load, { onData: setCounts, onError: () => setCounts({}), signal, every: 5000 });
  addEventListener("acted", refresh, { signal });

  const focus = () => main.focus({ preventScroll: true });
  const header = h(
    "header",
    { class: "masthead" },
    h("button", { class: "skip", onclick: focus }, "Skip to the content"),
    h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "relay-actors"),
    nav,
    h(
      "div",
      { class: "session" },
      h("span", { title: "Caller and namespace" }, `${session.name} · ${session.namespace}`),
      session.read_only && h("span", { class: "badge" }, "read-only"),
      hasToken() && h("button", { class: "quiet", onclick: signOut }, "Sign out"),
    ),
  );

  function show(route, content) {
    current = route.page;
    const section = SECTIONS.find(({ page }) => page === current);
    document.title = [route.name, section?.title, "relay-actors"].filter(Boolean).join(" · ");
    patch(nav, SECTIONS.map(link));
    main.replaceChildren(content);
    main.scrollTop = 0;
  }

  return { element: h("div", { class: "shell" }, header, main), show, focus };
}
