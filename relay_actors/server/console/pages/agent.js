// One agent: what it waits for, its result, its timeline, its family and its usage.

import { controls, deleteButton } from "../agent/controls.js";
import { timeline } from "../agent/timeline.js";
import { tree } from "../agent/tree.js";
import { findAgent, get, getPages, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { awaited, clip, count, dollars, fault } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { agentLink, card, facts, folded, marks, payload, stateBadge, when } from "../parts/display.js";
import { limitReader, limitsOn } from "../parts/limits.js";
import { draftedQuestions, questionCard } from "../parts/question.js";
import { empty, live } from "../parts/states.js";
import { worklist } from "../parts/worklist.js";

export function agentPage({ name }, signal) {
  const readLimits = limitReader();
  let log, catalog;

  async function load(signal) {
    catalog ??= await get("catalog", {}, signal);
    const agent = await findAgent(name, signal);
    if (agent?.status.state === "queued") {
      const full = limitsOn(agent.status, await readLimits(signal));
      agent.status.waiting_on.unshift(...full.map(({ name }) => ({ type: "limit", subject: name })));
    }
    if (agent?.status.state !== "blocked") return agent;
    const blocks = await getPages(path`agents/${name}/events`, { type: "agent.blocked" }, Infinity, signal);
    return { ...agent, block: blocks.items.at(-1) };
  }

  /** These keep themselves up to date, so they are made once for each generation. */
  function panels({ generation }, forkable) {
    const slot = (key, content) => h("div", { key: `${key} ${generation}`, keep: true, class: key }, content);
    if (log?.generation === generation) return [slot("steps"), slot("family"), slot("asking")];
    log?.reading.abort();
    log = { generation, reading: new AbortController() };
    const until = AbortSignal.any([signal, log.reading.signal]);
    const asking = {
      load: (limit, signal) => get("questions", { agent: name, limit }, signal),
      card: questionCard,
      earlier: draftedQuestions().filter(({ agent }) => agent === name),
    };
    return [
      slot("steps", timeline(name, until, { forkable }).element),
      slot("family", tree(name, until)),
      slot("asking", worklist(asking, until)),
    ];
  }

  function render(agent) {
    if (!agent) {
      log?.reading.abort();
      log = null;
      return empty(`No agent is called ${name}`, "It was never spawned, or it has expired or been deleted.");
    }
    const { status, result, exit, block, saved_state } = agent;
    const isActor = Object.hasOwn(catalog.actors, status.kind);
    const [steps, family, questions] = panels(status, !isActor);
    const compared = status.forked_from ? href("compare", status.forked_from, { with: name }) : href("compare", name);
    const main = [
      block && card("Why it is blocked", ending(block)),
      exit?.error && card("Why it ended", ending(exit)),
      questions,
      status.waiting_on.length > 0 && card("Waiting for", h("ul", { class: "waits" }, status.waiting_on.map(wait))),
      result && card("Result", payload(result.data)),
      saved_state && card(saved_state.current ? "State" : "State at its last snapshot", payload(saved_state.data)),
      card("Timeline", steps),
    ];
    const aside = [card("Tree", family), card("Usage", usage(status.usage)), card("Details", details(status))];
    return [
      h(
        "header",
        { class: "heading" },
        h("div", {}, h("div", { class: "title" }, h("h1", {}, name), stateBadge(status)), marks(status)),
        h(
          "div",
          { class: "buttons", tabindex: -1 },
          !isActor && h("a", { class: "button", href: href("chat", name) }, "Open as chat"),
          !isActor && h("a", { class: "button", href: compared }, "Compare"),
          isActor ? deleteButton(status, "This erases its state and its events, for good.") : controls(agent),
        ),
      ),
      h("div", { class: "split" }, h("div", { class: "stack" }, main), h("div", { class: "stack" }, aside)),
    ];
  }

  return h("div", { class: "page" }, live(load, render, signal).element);
}

function wait(each) {
  const namesAnAgent = ["agent", "pause", "budget", "larger_budget"].includes(each.type);
  return h("li", {}, namesAnAgent ? [awaited({ ...each, subject: "" }), agentLink(each.subject)] : awaited(each));
}

function ending(end) {
  return [
    h("p", { class: end.cause === "released" ? null : "problem" }, clip(fault(end), 2000)),
    end.traceback && folded("Traceback", end.traceback),
  ];
}

function usage({ input_tokens, output_tokens, cached_tokens, reasoning_tokens, usd }) {
  return [
    facts(
      ["Input tokens", count(input_tokens)],
      cached_tokens > 0 && ["Cached tokens", count(cached_tokens)],
      ["Output tokens", count(output_tokens)],
      reasoning_tokens > 0 && ["Reasoning tokens", count(reasoning_tokens)],
      usd > 0 && ["Cost", dollars(usd)],
    ),
    h("small", { class: "muted" }, "Includes its descendants."),
  ];
}

function details({ kind, priority, worker, forked_from, generation, spawned_at, last_activity_at }) {
  return facts(
    ["Kind", h("a", { href: href("agents", "", { kind }) }, kind)],
    priority !== "normal" && ["Priority", priority],
    forked_from && ["Forked from", agentLink(forked_from)],
    ["Spawned", when(spawned_at)],
    ["Last active", when(last_activity_at)],
    worker && ["Worker", worker],
    ["Generation", h("code", {}, generation)],
  );
}
