// What is around every page: the navigation, with its counts, and who is signed in.

import { get, hasToken, session } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { outage } from "../lib/outage.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/routes.js";

const SECTIONS = [
  { page: "", title: "Overview", wholeNamespace: true },
  { page: "agents", title: "Agents" },
  { page: "questions", title: "Questions", counted: "questions" },
  { page: "dead-letters", title: "Dead letters", counted: "dead_letters" },
  { page: "chat", title: "Chat" },
  { page: "schedules", title: "Schedules", wholeNamespace: true },
  { page: "usage", title: "Usage" },
];

const MOST_COUNTED = 100;

/** A tenant is denied the overview, and counts its own. */
async function counts(signal) {
  if (!session.tenant) return get("overview", {}, signal);
  const counted = async (route) => (await get(route, { limit: MOST_COUNTED }, signal)).items.length;
  return { questions: await counted("questions"), dead_letters: await counted("dead-letters") };
}

export function shell(signOut, signal) {
  const sections = SECTIONS.filter(({ wholeNamespace }) => !(wholeNamespace && session.tenant));
  const notice = h("div", { class: "outage" });
  const nav = h("nav", { "aria-label": "Pages" });
  const main = h("main", { tabindex: -1 });
  let current;
  let overview = {};

  function link({ page, title, counted }) {
    const number = count(overview[counted] ?? 0) + (session.tenant && overview[counted] >= MOST_COUNTED ? "+" : "");
    const waiting = overview[counted] > 0 && h("span", { class: `count ${page}` }, number);
    return h("a", { href: href(page), "aria-current": page === current && "page" }, title, " ", waiting);
  }

  function setCounts(latest) {
    overview = latest;
    patch(nav, sections.map(link));
  }

  function showOutage() {
    const note = h("small", {}, " Trying again. What is shown may be out of date.");
    patch(notice, outage() && h("p", { role: "alert" }, outage(), note));
  }

  poll(counts, { onData: setCounts, signal, every: 5000 });
  addEventListener("outage", showOutage, { signal });

  const focus = () => main.focus({ preventScroll: true });
  const who = [session.name, session.tenant, session.namespace].filter(Boolean).join(" · ");
  const header = h(
    "header",
    { class: "masthead" },
    h("button", { class: "skip", onclick: focus }, "Skip to the content"),
    h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "relay-actors"),
    nav,
    h(
      "div",
      { class: "session" },
      h("span", { title: session.tenant ? "Caller, tenant and namespace" : "Caller and namespace" }, who),
      session.read_only && h("span", { class: "badge" }, "read-only"),
      hasToken() && h("button", { class: "quiet", onclick: signOut }, "Sign out"),
    ),
  );

  function show(route, content) {
    current = route.page;
    const section = SECTIONS.find(({ page }) => page === current);
    document.title = [route.name, section?.title, "relay-actors"].filter(Boolean).join(" · ");
    patch(nav, sections.map(link));
    main.replaceChildren(content);
    main.scrollTop = 0;
  }

  return { element: h("div", { class: "shell" }, header, notice, main), show, focus };
}
