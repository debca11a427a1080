// A question and its form. Once closed, it stays where it is, and says what became of it.

import { schemaForm } from "../forms/form.js";
import { getPages, path, post, session } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { draft, draftNames, dropDraft } from "../lib/drafts.js";
import { clip } from "../lib/format.js";
import { parse, textOf } from "../lib/json.js";
import { acted } from "./actions.js";
import { agentLink, holdHeight, marks, payload, when } from "./display.js";

const DRAFT = "answer ";

/** The questions that this tab has an unsent answer to, open or not. */
export function draftedQuestions() {
  return draftNames()
    .filter((name) => name.startsWith(DRAFT))
    .map((name) => parse(draft(name).about));
}

/** Gives the `element`, and `close(outcome)`. An outcome is `{answer, by}`, and is looked up if it is not given. */
export function questionCard(asked) {
  const { id, agent, question, details, schema, asked_at, expires_at } = asked;
  const draftName = DRAFT + id;
  const status = h("div", { class: "outcome stack", role: "status" });
  let outcome, refused;

  async function answer(value) {
    try {
      await post(path`questions/${id}/answer`, { value });
    } catch (error) {
      if (![404, 409].includes(error.status)) throw error;
      refused = { value };
      await close();
      // The form keeps its draft only if this fails.
      throw error;
    }
    dropDraft(draftName);
    close({ answer: value, by: session.name });
    acted();
  }

  async function close(known) {
    outcome = known ?? outcome ?? (await outcomeOf(asked));
    const { answer, by, unknown } = outcome;
    const lost = refused && (!by || textOf(refused.value) !== textOf(answer));
    const unsent = draft(draftName) !== undefined;
    const words = by ? `${by} answered: ${worded(answer)}` : unknown ? "It is closed." : "It closed with no answer.";
    holdHeight(element);
    form.querySelectorAll(".buttons, .trouble, button").forEach((each) => each.remove());
    form.querySelectorAll("input, textarea").forEach((each) => (each.readOnly = true));
    form.hidden = !unsent;
    patch(
      status,
      h("p", { class: lost && "problem" }, lost && "Your answer came too late. ", words),
      unsent && h("button", { onclick: () => (dropDraft(draftName), close()) }, "Discard what you typed"),
    );
  }

  const form = schemaForm(schema, answer, { draftName, about: JSON.stringify(asked) });
  const times = [asked_at && [" · asked ", when(asked_at)], expires_at && [" · expires ", when(expires_at)]];
  const element = h(
    "article",
    { key: id, keep: true, class: "card stack question", "aria-label": question, tabindex: -1 },
    h("header", {}, h("h2", {}, question), h("small", { class: "muted" }, agentLink(agent), times), marks(asked)),
    details != null && payload(details),
    form,
    status,
  );
  return { element, close, hasDraft: () => draft(draftName) !== undefined };
}

async function outcomeOf({ id, agent }) {
  try {
    const { items } = await getPages(path`agents/${agent}/events`, { type: "question.answered" }, Infinity);
    return items.find(({ question_id }) => question_id === id) ?? {};
  } catch {
    return { unknown: true };
  }
}

function worded(answer) {
  return typeof answer === "boolean" ? (answer ? "Yes" : "No") : clip(textOf(answer, 0), 2000);
}
