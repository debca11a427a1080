// A form for one value of a JSON Schema. The browser checks what it can, and the gateway has the last word.

import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { problem } from "../parts/states.js";
import { field } from "./fields.js";
import { simplified } from "./schema.js";

export function answerForm(schema, send) {
  const plain = simplified(schema, schema);
  const yesOrNo = plain.type === "boolean" && !plain.nullable && !plain.enum;
  const { element, read } = yesOrNo ? {} : field(schema, { root: schema, label: "Answer", required: true, depth: 0 });
  const trouble = h("div", { class: "trouble" });
  let sending = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (sending) return;
    sending = true;
    trouble.replaceChildren();
    try {
      await send(yesOrNo ? event.submitter.value === "yes" : read());
    } catch (error) {
      const issues = error.issues?.map(({ path, message }) => `${path} ${message}`.replace(/^\$\.?/, "").trim());
      trouble.replaceChildren(problem(issues?.length ? new Error(issues.join("\n")) : error));
    } finally {
      sending = false;
    }
  }

  const buttons = yesOrNo
    ? [h("button", { class: "primary", value: "yes" }, "Yes"), h("button", { value: "no" }, "No")]
    : h("button", { class: "primary" }, "Send answer");
  const note = session.read_only && h("span", { class: "muted" }, "This token is read-only.");
  const content = [element, trouble, h("div", { class: "buttons" }, buttons, note)];
  return h("form", { keep: true, onsubmit }, h("fieldset", { class: "stack", disabled: session.read_only }, content));
}
