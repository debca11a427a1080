// One chat. All that it shows comes from the agent's log, so a reload, or a second tab, shows the same.

import { path, request, session } from "../lib/api.js";
import { h, patch, randomId } from "../lib/dom.js";
import { href, remember } from "../lib/routes.js";
import { follow, framesOf } from "../lib/stream.js";
import { empty, problem } from "../parts/states.js";
import { Transcript } from "./transcript.js";

const NEAR_THE_END_PX = 60;

export function conversation({ kind, name, description, exists }, signal) {
  const transcript = new Transcript();
  const welcome = empty(`Write to a new “${kind}” agent`, description);
  const trouble = h("div", { class: "trouble" });
  const title = h("h1", { class: "brief" }, exists ? name : "New chat");
  const link = h("a", { href: href("agents", name), hidden: !exists }, "Timeline");
  const content = h("div", {}, !exists && welcome, transcript.element);
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Conversation" }, content);
  let reading = false;
  let sent = false;
  let sending = Promise.resolve();

  /** An agent that has exited starts afresh at the next message, with a new log, which may be while this reads. */
  async function read() {
    if (reading) return;
    reading = true;
    const onTrouble = (error) => patch(trouble, error && problem(error, error.temporary && "Trying again."));
    let exited;
    do {
      sent = false;
      transcript.restart();
      exited = await follow(path`chat/${name}`, { onData: (event) => transcript.add(event), onTrouble, signal });
    } while (exited && sent && transcript.awaitsMessage);
    if (exited) transcript.abandonQueued((message) => send(message));
    reading = false;
  }

  async function deliver(message, id, pending) {
    try {
      const response = await request("POST", "chat", { body: { kind, name, message, id } });
      hangUp(response, { starting: !reading });
    } catch (error) {
      // With the same id, a message that did arrive is not taken twice.
      pending.failed(`Not sent: ${error.message}`, () => send(message, id));
      return;
    }
    pending.delivered();
    if (signal.aborted) return;
    remember("chat", name);
    title.textContent = name;
    link.hidden = false;
    sent = true;
    read();
  }

  function send(message, id = randomId(16)) {
    welcome.remove();
    const pending = transcript.expect(message);
    scroller.scrollTop = scroller.scrollHeight;
    sending = sending.then(() => deliver(message, id, pending));
  }

  stayAtTheEnd(scroller, content, signal);
  if (exists) read();
  return h("section", { class: "conversation" }, h("header", {}, title, link), trouble, scroller, composer(send));
}

/**
 * A turn goes on without its request, and a browser has only six connections. But a message that starts an agent
 * which takes no input is put in its inbox later, by that request.
 */
async function hangUp(response, { starting }) {
  if (!starting) return response.body.cancel();
  for await (const { data } of framesOf(response)) if (data.type === "unblock") return;
}

function composer(send) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (input.value.trim()) send(input.value.trim());
    input.value = "";
    input.focus();
  }

  const disabled = session.read_only;
  const placeholder = disabled ? "This token is read-only" : "Write a message";
  const input = h("textarea", { rows: 1, "aria-label": "Message", placeholder, disabled, onkeydown });
  const form = h("form", { class: "composer", onsubmit }, input, h("button", { class: "primary", disabled }, "Send"));
  return form;
}

/** Follows what is added, unless the reader has scrolled back. */
function stayAtTheEnd(scroller, content, signal) {
  let end = 0;
  const observer = new ResizeObserver(() => {
    const wasAtTheEnd = end - scroller.scrollTop < NEAR_THE_END_PX;
    end = scroller.scrollHeight - scroller.clientHeight;
    if (wasAtTheEnd) scroller.scrollTop = end;
  });
  observer.observe(content);
  observer.observe(scroller);
  signal.addEventListener("abort", () => observer.disconnect());
}
