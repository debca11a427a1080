// Buttons that change something, and how their outcome is told.

import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";

const TOAST_MS = 6000;

export function toast(text, tone = "") {
  const element = h("p", { class: `toast ${tone}` }, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Says what was done, and has everything that is live load again. */
export function acted(text) {
  toast(text);
  dispatchEvent(new Event("acted"));
}

/** `act` gives the words that report it. With `warning`, the person is asked first. */
export function actionButton(label, act, { warning, tone } = {}) {
  const attributes = { key: label, keep: true, class: tone, onclick, disabled: session.read_only };
  const button = h("button", { ...attributes, title: session.read_only && "This token is read-only" }, label);

  async function onclick() {
    // Not `disabled`, which would take the focus away.
    if (button.ariaDisabled || (warning && !(await confirmed(label, warning)))) return;
    button.ariaDisabled = "true";
    try {
      acted(await act());
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      button.ariaDisabled = null;
    }
  }

  return button;
}

function confirmed(label, warning) {
  const dialog = h(
    "dialog",
    { "aria-label": label },
    h("p", {}, warning),
    h(
      "div",
      { class: "buttons" },
      h("button", { onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "danger", onclick: () => dialog.close("yes") }, label),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
