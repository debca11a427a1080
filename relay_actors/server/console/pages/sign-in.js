import { setToken } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { problem } from "../parts/states.js";

export function signInPage(refused, start) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });

  function onsubmit(event) {
    event.preventDefault();
    setToken(input.value);
    start();
  }

  return h(
    "main",
    { class: "gate" },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "relay-actors"),
    h(
      "form",
      { class: "card stack", onsubmit },
      refused && problem(new Error("The gateway does not accept that token.")),
      h("label", { class: "field" }, h("span", {}, "Token"), input),
      h("p", { class: "muted" }, "The one that ", h("code", {}, "relay-actors serve"), " printed, or was given."),
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
}
