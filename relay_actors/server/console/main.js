// Signs in, and shows the page that the address names.

import { get, session, setToken, whenUnauthorized } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { draftNames, dropDraft } from "./lib/drafts.js";
import { currentRoute } from "./lib/routes.js";
import { watchButtons } from "./lib/steady.js";
import { agentPage } from "./pages/agent.js";
import { agentsPage } from "./pages/agents.js";
import { chatPage } from "./pages/chat.js";
import { comparePage } from "./pages/compare.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { overviewPage } from "./pages/overview.js";
import { questionsPage } from "./pages/questions.js";
import { schedulesPage } from "./pages/schedules.js";
import { signInPage } from "./pages/sign-in.js";
import { usagePage } from "./pages/usage.js";
import { toast } from "./parts/actions.js";
import { shell } from "./parts/shell.js";
import { empty, problem } from "./parts/states.js";

// A page is a function of the route and of a signal, which aborts when the page is left.
const PAGES = new Map([
  ["", overviewPage],
  ["agents", (route, signal) => (route.name ? agentPage : agentsPage)(route, signal)],
  ["compare", comparePage],
  ["questions", questionsPage],
  ["dead-letters", deadLettersPage],
  ["chat", chatPage],
  ["schedules", schedulesPage],
  ["usage", usagePage],
]);

const root = document.getElementById("root");
let visit = new AbortController();

function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

/** Takes the token out of the address, so that it is not copied along with a link. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return false;
  // Only percent signs are decoded: a `+` or an `&` is part of the token.
  const literal = location.hash.slice(1).replace(/[+&]/g, encodeURIComponent);
  setToken(new URLSearchParams(literal).get("token"));
  history.replaceState(null, "", "#/");
  return true;
}

function signOut(refused) {
  leave();
  setToken(null);
  document.title = "Sign in · relay-actors";
  root.replaceChildren(signInPage(refused, start));
  root.querySelector("input").focus();
}

async function start() {
  const signal = leave();
  try {
    Object.assign(session, await get("session", {}, signal));
  } catch (error) {
    if (signal.aborted) return;
    const again = h("button", { onclick: start }, "Try again");
    root.replaceChildren(h("main", { class: "gate" }, problem(error), again));
    return;
  }
  const frame = shell(() => (draftNames().forEach(dropDraft), signOut(false)), signal);
  let shown = new AbortController();

  function show() {
    shown.abort();
    shown = new AbortController();
    // The overview is of the whole namespace, so a tenant begins with its agents.
    if (session.tenant && currentRoute().page === "") history.replaceState(null, "", "#/agents");
    const route = currentRoute();
    const page = PAGES.get(route.page) ?? noSuchPage;
    frame.show(route, page(route, AbortSignal.any([signal, shown.signal])));
  }

  root.replaceChildren(frame.element);
  show();
  // The reader's place moves to the new page, as it would after a load.
  addEventListener("hashchange", () => (show(), frame.focus()), { signal });
}

function noSuchPage() {
  return empty("No such page", h("a", { href: "#/" }, "Go to the overview"));
}

whenUnauthorized(signOut);
watchButtons(() => toast("That button had only just come there, so nothing was done. Check it, and press again."));
addEventListener("hashchange", () => takeToken() && start());
takeToken();
start();
