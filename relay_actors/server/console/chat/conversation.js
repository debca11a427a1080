// One chat. What it shows comes from the agent's log and inbox, so a reload, or a second tab, shows the same.

import { findAgent, get, path, post, request, session, TIMEOUT_MS } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { draft, dropDraft, keepDraft } from "../lib/drafts.js";
import { parse } from "../lib/json.js";
import { poll } from "../lib/poll.js";
import { href, remember } from "../lib/routes.js";
import { follow, framesOf } from "../lib/stream.js";
import { actionButton } from "../parts/actions.js";
import { stateBadge } from "../parts/display.js";
import { empty, problem } from "../parts/states.js";
import { Outbox } from "./outbox.js";
import { Transcript } from "./transcript.js";

const NEAR_THE_END_PX = 60;
// In these states a message waits for something other than the agent's turn.
const HELD = new Set(["queued", "blocked", "paused"]);

/** `info` is the kind's entry in the catalog. Until a chat is `named`, its name is only a proposal. */
export function conversation({ kind, name, info, named }, signal) {
  const takesJson = ["object", "array", "number", "integer", "boolean"].includes(inputType(info?.input));
  const transcript = new Transcript();
  const box = composer(send, () => (named ? `message to ${name}` : "new chat"), takesJson);
  const outbox = new Outbox(name, { deliver, edit: box.add }, signal);
  const header = h("header", {}, h("h1", { class: "brief" }, named ? name : "New chat"));
  const trouble = h("div", { class: "trouble" });
  const welcome = session.read_only
    ? empty("No conversation", "This token is read-only. Choose a chat to read it.")
    : empty(`Write to a new “${kind}” agent`, info?.description);
  const content = h("div", {}, welcome, transcript.element, outbox.element);
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Conversation" }, content);
  let status, reading, stoppable;

  async function load(signal) {
    const readAt = performance.now();
    const agent = named ? await findAgent(name, signal) : null;
    return { readAt, agent, inbox: agent ? (await get(path`agents/${name}/inbox`, {}, signal)).items : [] };
  }

  function onData({ readAt, agent, inbox }) {
    const generation = agent?.status.generation ?? null;
    if (generation !== (status?.generation ?? null)) read(Boolean(agent));
    status = agent?.status;
    outbox.update({ readAt, inbox, generation, exited: status?.state === "exited", taken: taken() });
    welcome.hidden = Boolean(status) || !outbox.empty;
    drawHeader();
  }

  const taken = () => (status ? transcript.taken : []);

  function drawHeader() {
    patch(
      header,
      h("h1", { class: "brief" }, named ? name : "New chat"),
      status && [HELD.has(status.state) && stateBadge(status), h("a", { href: href("agents", name) }, "Timeline")],
    );
  }

  /** Each turn has a button of its own, so that a double click does not stop the next one too. */
  function drawStop() {
    if (stoppable === transcript.turn) return;
    stoppable = transcript.turn;
    const stop = async () => !(await post(path`agents/${name}/stop`)).stopped && "It has no turn that can be stopped.";
    if (box.stop.matches(":focus-within")) box.focus();
    box.stop.replaceChildren(stoppable ? actionButton("Stop", stop) : "");
  }

  /** Each generation has a log of its own. */
  function read(exists) {
    reading?.abort();
    reading = new AbortController();
    transcript.restart();
    drawStop();
    patch(trouble);
    if (!exists) return;
    follow(path`chat/${name}`, {
      onData: (event) => {
        transcript.add(event);
        drawStop();
        if (["user", "caught_up"].includes(event.type) && transcript.taken) outbox.update({ taken: transcript.taken });
      },
      // A conflict says that there is a later generation, which the next poll finds.
      onError: (error) => patch(trouble, error.code !== "conflict" && problem(error)),
      signal: AbortSignal.any([signal, reading.signal]),
    });
  }

  async function deliver(text, id) {
    const living = status?.state !== "exited" && status?.generation;
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), TIMEOUT_MS);
    const body = { kind, name, id, message: takesJson ? asJson(text, !living) : text };
    const response = await request("POST", "chat", { body, signal: late.signal }).finally(() => clearTimeout(timer));
    hangUp(response, name, living);
  }

  function send(text) {
    if (!named) remember("chat", name, { kind });
    named = welcome.hidden = true;
    outbox.send(text);
    scroller.scrollTop = scroller.scrollHeight;
  }

  welcome.hidden = named;
  stayAtTheEnd(scroller, content, signal);
  poll(load, { onData, onError: (error) => error.temporary || patch(trouble, problem(error)), signal });
  if (!named) requestAnimationFrame(box.focus);
  return h("section", { class: "conversation" }, header, trouble, scroller, !session.read_only && box.element);
}

function inputType(schema) {
  return schema?.$ref ? "object" : schema?.type;
}

/** Later messages need not be of the input's type, so there only an object or a list counts as JSON. */
function asJson(text, starting) {
  try {
    return starting || /^[[{]/.test(text) ? parse(text) : text;
  } catch {
    return text;
  }
}

/**
 * A turn goes on without its request, and a browser has only six connections. But a message that starts an agent
 * which takes no input is put in its inbox later, by that request. It has started one unless the generation that was
 * `living` is still the latest.
 */
async function hangUp(response, name, living) {
  const latest = living && (await findAgent(name).catch(() => null))?.status.generation;
  if (living && latest === living) return response.body.cancel().catch(() => {});
  for await (const { data } of framesOf(response)) if (data.type === "unblock") return;
}

function composer(send, draftName, takesJson) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  }

  function onsubmit(event) {
    event.preventDefault();
    const text = input.value.trim();
    input.value = "";
    dropDraft(draftName());
    if (text) send(text);
    input.focus();
  }

  function add(text) {
    input.value = [input.value, text].filter(Boolean).join("\n");
    oninput();
    input.focus();
  }

  const oninput = () => keepDraft(draftName(), input.value);
  const placeholder = takesJson ? "Write JSON that fits this kind's input" : "Write a message";
  const input = h("textarea", { rows: 1, "aria-label": "Message", placeholder, onkeydown, oninput });
  input.value = draft(draftName()) ?? "";
  const stop = h("div", { class: "stop" });
  const element = h("form", { class: "composer", onsubmit }, input, stop, h("button", { class: "primary" }, "Send"));
  return { element, stop, add, focus: () => input.focus() };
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
