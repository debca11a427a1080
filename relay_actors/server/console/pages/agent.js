// One agent: what it waits for, its result, its timeline, its family and its usage.

import { timeline } from "../agent/timeline.js";
import { tree } from "../agent/tree.js";
import { findAgent, get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { awaited, count, dollars } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { actionButton } from "../parts/actions.js";
import { agentLink, card, facts, folded, payload, stateBadge, when } from "../parts/display.js";
import { questionCard } from "../parts/question.js";
import { empty, live } from "../parts/states.js";

export function agentPage({ name }, signal) {
  let log;

  async function load(signal) {
    const agent = await findAgent(name, signal);
    if (!agent) return null;
    const asking = agent.status.waiting_on.some(({ type }) => type === "question");
    return { ...agent, questions: asking ? (await get("questions", { agent: name }, signal)).items : [] };
  }

  /** These two keep themselves up to date, so they are made once for each generation. */
  function panels({ generation }) {
    const slot = (key, content) => h("div", { key: `${key} ${generation}`, keep: true }, content);
    if (log?.generation === generation) return [slot("timeline"), slot("tree")];
    log?.reading.abort();
    log = { generation, reading: new AbortController() };
    const until = AbortSignal.any([signal, log.reading.signal]);
    return [slot("timeline", timeline(name, until)), slot("tree", tree(name, until))];
  }

  function render(agent) {
    if (!agent) {
      log?.reading.abort();
      log = null;
      return empty(`No agent is called ${name}`, "It was never spawned, or its log has expired.");
    }
    const { status, result, exit, questions } = agent;
    const [steps, family] = panels(status);
    const main = [
      status.waiting_on.length > 0 && card("Waiting for", h("ul", { class: "waits" }, status.waiting_on.map(wait))),
      questions.map(questionCard),
      exit?.error && card("Why it ended", ending(exit)),
      result && card("Result", payload(result.data)),
      card("Timeline", steps),
    ];
    const aside = [card("Tree", family), card("Usage", usage(status.usage)), card("Details", details(status))];
    return [
      h(
        "header",
        { class: "heading" },
        h("div", { class: "title" }, h("h1", {}, name), stateBadge(status)),
        h(
          "div",
          { class: "buttons" },
          h("a", { class: "button", href: href("chat", name) }, "Open as chat"),
          controls(status),
        ),
      ),
      h("div", { class: "split" }, h("div", { class: "stack" }, main), h("div", { class: "stack" }, aside)),
    ];
  }

  return h("div", { class: "page" }, live(load, render, signal).element);
}

function controls({ name, state, cause }) {
  const act = (verb) => post(path`agents/${name}/${verb}`);
  const release = async () => ((await act("release")).released ? `Released ${name}` : `${name} had ended already`);
  const resume = async () => ((await act("resume")).resumed ? `Resumed ${name}` : `${name} was not blocked`);
  const retry = async () => (await act("retry"), `Retrying ${name}`);
  const warning = `This ends ${name} and its running children.`;
  return [
    state === "blocked" && actionButton("Resume", resume, { tone: "primary" }),
    state === "exited" && cause !== "completed" && actionButton("Retry", retry, { tone: "primary" }),
    state !== "exited" && actionButton("Release", release, { warning }),
  ];
}

function wait(each) {
  return h("li", {}, each.type === "agent" ? ["the agent ", agentLink(each.subject)] : awaited(each));
}

function ending({ cause, error, error_type, traceback }) {
  const text = [error_type, error].filter(Boolean).join(": ");
  return [
    h("p", { class: cause === "released" ? null : "problem" }, text),
    traceback && folded("Traceback", traceback),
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

function details({ kind, worker, forked_from, generation, spawned_at, last_activity_at }) {
  return facts(
    ["Kind", h("a", { href: href("agents", "", { kind }) }, kind)],
    forked_from && ["Forked from", agentLink(forked_from)],
    ["Spawned", when(spawned_at)],
    ["Last active", when(last_activity_at)],
    worker && ["Worker", worker],
    ["Generation", h("code", {}, generation)],
  );
}
