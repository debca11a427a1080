// A form for one value of a JSON Schema. The browser checks what it can, and the gateway has the last word.

import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { draft, dropDraft, keepDraft } from "../lib/drafts.js";
import { steady } from "../lib/steady.js";
import { problem } from "../parts/states.js";
import { field } from "./fields.js";
import { simplified } from "./schema.js";

/** What is typed is kept under `draftName`, with whatever it is `about`, until `send` succeeds. */
export function schemaForm(schema, send, { draftName, about, buttons }) {
  const plain = simplified(schema, schema);
  const yesOrNo = plain.type === "boolean" && !plain.nullable && !plain.enum;
  const place = { root: schema, label: "Answer", required: true, depth: 0, typed: draft(draftName)?.typed };
  const { element, read, typed } = yesOrNo ? {} : field(schema, place);
  const trouble = h("div", { class: "trouble" });
  let sending = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (sending) return;
    sending = true;
    trouble.replaceChildren();
    try {
      await send(yesOrNo ? event.submitter.value === "yes" : read());
      dropDraft(draftName);
    } catch (error) {
      trouble.replaceChildren(refusal(error));
    } finally {
      sending = false;
    }
  }

  buttons ??= yesOrNo
    ? [h("button", { class: "primary", value: "yes" }, "Yes"), h("button", { value: "no" }, "No")].map(steady)
    : steady(h("button", { class: "primary" }, "Send answer"));
  const note = session.read_only && h("span", { class: "muted" }, "This token is read-only.");
  const content = [element, trouble, h("div", { class: "buttons" }, buttons, note)];
  const oninput = () => keepDraft(draftName, { about, typed: typed() });
  return h("form", { onsubmit, oninput }, h("fieldset", { class: "stack", disabled: session.read_only }, content));
}

function refusal(error) {
  // The shell tells of the outage. These words stay true after it.
  if (error.temporary) return h("p", { class: "muted", role: "status" }, "That was not confirmed. Send it again.");
  const issues = error.issues?.map(({ path, message }) => `${path} ${message}`.replace(/^\$\.?/, "").trim());
  return problem(issues?.length ? new Error(issues.join("\n")) : error);
}
