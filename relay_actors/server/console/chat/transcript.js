// From the gateway's chat events to bubbles.

import { session } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { textOf } from "../lib/json.js";
import { href } from "../lib/routes.js";
import { questionCard } from "../parts/question.js";

const bubble = (role, ...content) => h("div", { class: `bubble ${role}` }, content);
const byline = (text) => h("small", { class: "byline brief" }, text);
const note = (text) => h("p", { class: "note muted" }, text);

export class Transcript {
  #log = h("div", { class: "bubbles", role: "log" });
  #working = h("div", { class: "working", role: "img", "aria-label": "Working", hidden: true }, h("i"), h("i"), h("i"));
  #taken = [];
  #texts = new Map();
  #subagents = new Map();
  #questions = new Map();
  #turns = new Set();
  element = h("div", { class: "transcript" }, this.#log, this.#working);

  /** The messages that the agent has taken, or null until the log has been read. */
  get taken() {
    return this.#log.ariaBusy ? null : this.#taken;
  }

  /** The id of the turn that is running, if one is. */
  get turn() {
    return this.#log.ariaBusy ? undefined : [...this.#turns].at(-1);
  }

  /** Until the log has been read to its end, what seems to be running may be long over, so nothing spins. */
  restart() {
    this.#log.replaceChildren();
    this.#log.ariaBusy = "true";
    this.#working.hidden = true;
    this.#taken = [];
    for (const each of [this.#texts, this.#subagents, this.#questions, this.#turns]) each.clear();
  }

  add(event) {
    const { id } = event;
    switch (event.type) {
      case "user":
        this.#user(event);
        break;
      case "chunk":
        if (!this.#texts.has(id)) this.#texts.set(id, this.#show(bubble("assistant")));
        this.#texts.get(id).append(event.text);
        break;
      case "retract":
        this.#texts.get(id)?.remove();
        this.#texts.delete(id);
        break;
      case "agent_spawn":
        this.#subagent(event, "running");
        break;
      case "agent_done":
        this.#subagent(event, event.error == null ? "done" : "failed");
        if (event.result.trim()) this.#show(bubble("assistant result", byline(event.description), clip(event.result)));
        break;
      case "question":
        if (this.#questions.has(id)) break;
        this.#questions.set(id, questionCard(event));
        this.#show(this.#questions.get(id).element);
        break;
      case "question_closed":
        this.#questions.get(id)?.close(event);
        this.#questions.delete(id);
        break;
      case "error":
        this.#show(event.code === "stopped" ? note("Stopped") : bubble("error", clip(event.message, 2000)));
        this.#turns.delete(event.turn);
        break;
      case "done":
        this.#turns.delete(event.turn);
        break;
      case "end":
        this.#turns.clear();
        this.#show(
          note(`The agent has exited (${event.cause}).${session.read_only ? "" : " A message starts it afresh."}`),
        );
        this.#log.ariaBusy = null;
        break;
      case "caught_up":
        this.#log.ariaBusy = null;
        break;
    }
    this.#working.hidden = !this.#turns.size || this.#questions.size > 0 || Boolean(this.#log.ariaBusy);
  }

  #user({ id, message, sender, turn }) {
    this.#turns.add(turn);
    // This turn answers a background sub-agent, whose result has a bubble already.
    if (!sender && id !== "input") return;
    this.#taken.push({ id, data: message, sender: sender && { name: sender } });
    this.#show(bubble("user", sender && sender !== session.name && byline(sender), clip(textOf(message))));
  }

  #subagent({ id, description, agent, parent, error }, state) {
    if (!this.#subagents.has(id)) {
      const element = this.#show(bubble(`subagent ${parent ? "nested" : ""}`));
      this.#subagents.set(id, { element, agent });
    }
    const known = this.#subagents.get(id);
    known.element.dataset.state = state;
    patch(
      known.element,
      h("i", { class: "mark" }),
      h(
        "div",
        {},
        h("strong", {}, `Sub-agent ${state === "running" ? "started" : state}`),
        h("span", {}, clip(description, 300)),
        error && h("small", {}, clip(error, 2000)),
      ),
      known.agent && h("a", { href: href("agents", known.agent), "aria-label": `Open ${known.agent}` }, "Open"),
    );
  }

  #show(element) {
    this.#log.append(element);
    return element;
  }
}
