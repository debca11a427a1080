// What shows in place of data, or above it: loading, nothing, an error.

import { h, patch } from "../lib/dom.js";
import { poll } from "../lib/poll.js";

export const loading = () => h("p", { class: "empty loading" }, "Loading…");

export function empty(title, ...advice) {
  return h("div", { key: "empty", class: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

export function problem(error, note) {
  return h("div", { key: "problem", class: "problem", role: "alert" }, error.message, note && h("small", {}, note));
}

/**
 * An element that shows `render(await load(signal))` and keeps it fresh. During an error the last data stays. The
 * shell tells of an outage, and this of any other error.
 */
export function live(load, render, signal, every) {
  const trouble = h("div", { class: "trouble" });
  const content = h("div", { class: "stack" }, loading());
  let loaded = false;

  function onData(data) {
    loaded = true;
    patch(trouble);
    patch(content, render(data));
  }

  function onError(error) {
    if (error.temporary) return;
    if (!loaded) patch(content);
    patch(trouble, problem(error, loaded && "What is below may be out of date."));
  }

  const refresh = poll(load, { onData, onError, signal, every });
  return { element: h("div", { class: "stack" }, trouble, content), refresh };
}
