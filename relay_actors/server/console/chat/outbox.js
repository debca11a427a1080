// The messages of a chat that its agent has not taken: those in its inbox, and those that only this tab has.
//
// The gateway gives a message an id of its own, and the answer that tells of it can be lost. So a message from here is
// known to have arrived when the chat has one more with its text than it had when that was written.

import { session } from "../lib/api.js";
import { h, patch, randomId } from "../lib/dom.js";
import { draft, dropDraft, keepDraft } from "../lib/drafts.js";
import { clip } from "../lib/format.js";
import { textOf } from "../lib/json.js";

const SHOWN_CHARACTERS = 2000;
const UNCONFIRMED = "Not confirmed: no answer came from the gateway.";
const ABANDONED = "The agent exited before it took this.";

export class Outbox {
  element = h("div", { class: "bubbles" });
  /** Each is `{id, text, state, reason, generation, equals}`. `equals` is null if they could not be counted yet. */
  #own;
  #adopted = new Set();
  #chat = { generation: null, exited: false, inbox: [], taken: null, readAt: 0 };
  #draftName;
  #deliver;
  #edit;
  #signal;
  #sending = Promise.resolve();

  /** `deliver(text, id)` sends one, harmlessly if twice. `edit(text)` gives one back to the person. */
  constructor(name, { deliver, edit }, signal) {
    [this.#draftName, this.#deliver, this.#edit, this.#signal] = [`outbox ${name}`, deliver, edit, signal];
    const interrupted = (entry) => (entry.state === "sending" ? { state: "unconfirmed", reason: UNCONFIRMED } : {});
    this.#own = (draft(this.#draftName) ?? []).map((entry) => ({ ...entry, ...interrupted(entry) }));
    this.#draw();
  }

  get empty() {
    return !this.#own.length;
  }

  send(text) {
    const entry = { id: randomId(16), text };
    this.#own.push(entry);
    this.#post(entry);
  }

  /** `taken` are the messages in the log, or null while that is being read. `readAt` is when the inbox was. */
  update(news) {
    const { inbox, exited, generation } = Object.assign(this.#chat, news);
    const before = [...this.#own];
    this.#dropArrived();
    // A new generation drops the inbox, so from here on this tab holds what its person wrote.
    for (const { id, data, sender } of exited ? inbox : []) {
      if (sender.name !== session.name || this.#adopted.has(id)) continue;
      this.#adopted.add(id);
      if (this.#own.some((entry) => entry.id === id)) continue;
      this.#own.push({ id, text: textOf(data, 0), state: "abandoned", reason: ABANDONED, generation });
    }
    if (before.length !== this.#own.length || before.some((entry) => !this.#own.includes(entry))) this.#save();
    this.#draw();
  }

  #post(entry) {
    const { generation, taken } = this.#chat;
    if (entry.state !== "unconfirmed") Object.assign(entry, { generation, equals: taken && this.#equals(entry.text) });
    this.#set(entry, { state: "sending", reason: null });
    this.#sending = this.#sending.then(async () => {
      try {
        await this.#deliver(entry.text, entry.id);
        this.#set(entry, { state: "accepted", acceptedAt: performance.now() });
        dispatchEvent(new Event("acted"));
      } catch (error) {
        const refusal = { state: "refused", reason: `Not sent: ${error.message}` };
        this.#set(entry, error.temporary ? { state: "unconfirmed", reason: UNCONFIRMED } : refusal);
      }
    });
  }

  #dropArrived() {
    const { taken, readAt, generation } = this.#chat;
    if (!taken) return;
    for (const entry of [...this.#own]) {
      const sameRun = entry.generation === generation;
      if (entry.state === "refused" || (entry.state === "abandoned" && sameRun)) continue;
      const equals = sameRun ? (entry.equals ?? Infinity) : 0;
      if (!(entry.acceptedAt < readAt || this.#equals(entry.text) > equals)) continue;
      this.#own = this.#own.filter((each) => each !== entry);
      // That message is accounted for, and cannot stand for a later one too.
      for (const later of this.#own.filter(({ text }) => text === entry.text && equals < Infinity)) {
        const counted = later.generation === generation ? later.equals : 0;
        if (counted != null) Object.assign(later, { generation, equals: Math.max(counted, equals + 1) });
      }
    }
  }

  #equals(text) {
    const own = ({ sender }) => !sender || sender.name === session.name;
    return [...this.#chat.taken, ...this.#queued()].filter((each) => own(each) && textOf(each.data, 0) === text).length;
  }

  #queued() {
    const taken = new Set(this.#chat.taken?.map(({ id }) => id));
    return this.#chat.inbox.filter(({ id }) => !taken.has(id));
  }

  #set(entry, change) {
    Object.assign(entry, change);
    this.#save();
    this.#draw();
  }

  #save() {
    // It goes on sending after its page is left, but by then a later visit may hold more.
    if (this.#signal.aborted) return;
    const unsure = this.#own.filter(({ state }) => state !== "accepted");
    if (unsure.length) keepDraft(this.#draftName, unsure);
    else dropDraft(this.#draftName);
  }

  #draw() {
    const queued = this.#queued().filter(({ id }) => !this.#adopted.has(id) || !this.#chat.exited);
    const note = this.#chat.exited ? ABANDONED : "Queued";
    patch(
      this.element,
      queued.map(({ id, data, sender }) => {
        const from = sender.name !== session.name && h("small", { class: "byline brief" }, sender.name);
        return bubble(id, "pending", [from, clip(textOf(data), SHOWN_CHARACTERS)], note);
      }),
      this.#own.map((entry) => this.#ownBubble(entry)),
    );
  }

  #ownBubble(entry) {
    const { id, text, state, reason } = entry;
    const shown = clip(text, SHOWN_CHARACTERS);
    if (!reason) return bubble(`own ${id}`, "pending", shown, state === "sending" ? "Sending…" : "Queued");

    const edit = () => {
      this.#own = this.#own.filter((each) => each !== entry);
      this.#set(entry, {});
      this.#edit(text);
    };
    return bubble(`unsent ${id}`, "unsent", shown, [
      h("span", { role: "status" }, reason),
      h("button", { onclick: edit }, "Edit"),
      h("button", { onclick: () => this.#post(entry) }, "Send again"),
    ]);
  }
}

function bubble(key, state, content, note) {
  return h("div", { key, class: `bubble user ${state}` }, h("div", {}, content), h("small", {}, note));
}
