// Buttons that change something, and how their outcome is told.

import { schemaForm } from "../forms/form.js";
import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { steady } from "../lib/steady.js";

const TOAST_MS = 6000;

/** It replaces the one before, so that they never pile up over the page. */
export function toast(text, tone = "") {
  const element = h("p", { class: `toast ${tone}` }, text);
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Says what was done, if there are words for it, and has everything that is live load again. */
export function acted(text) {
  if (text) toast(text);
  dispatchEvent(new Event("acted"));
}

function button(label, tone, onclick, key = label) {
  const barred = { disabled: session.read_only, title: session.read_only && "This token is read-only" };
  return h("button", { type: "button", key, keep: true, class: tone, onclick, ...barred }, label);
}

/** `act` gives the words that report it. */
export function actionButton(label, act, { tone } = {}) {
  async function onclick({ currentTarget: pressed }) {
    // Not `disabled`, which would take the focus away.
    if (pressed.ariaBusy) return;
    pressed.ariaBusy = "true";
    try {
      acted(await act());
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      pressed.ariaBusy = null;
    }
  }

  return steady(button(label, tone, onclick));
}

/**
 * A button that asks first, under a `title` that names what it acts on. `fields` and `required` are those of an
 * object's JSON Schema, and `act` is given that object. A redraw keeps the button while it is `about` the same thing.
 */
export function dialogButton(label, act, { tone, about = "", confirm = label, ...asking }) {
  return button(label, tone, () => ask(confirm, act, asking), label + about);
}

function ask(label, act, { title, text, fields = {}, required, danger, draftName = title }) {
  const open = new AbortController();
  const close = () => dialog.close();

  async function send(value) {
    const report = await act(value);
    close();
    acted(report);
  }

  const form = schemaForm({ type: "object", properties: fields, required }, send, {
    draftName: `dialog ${draftName}`,
    buttons: [
      h("button", { type: "button", onclick: close }, "Close"),
      steady(h("button", { class: danger ? "danger" : "primary" }, label)),
    ],
  });
  const onclose = () => (open.abort(), dialog.remove());
  const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", {}, title), h("div", {}, text), form);
  addEventListener("hashchange", close, { signal: open.signal });
  document.body.append(dialog);
  dialog.showModal();
}
