import { answerForm } from "../forms/form.js";
import { path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { acted } from "./actions.js";
import { agentLink, payload, when } from "./display.js";

export function questionCard({ id, agent, question, details, schema, asked_at, expires_at }) {
  async function answer(value) {
    await post(path`questions/${id}/answer`, { value });
    acted(`Answered ${agent}`);
  }

  const times = [asked_at && [" · asked ", when(asked_at)], expires_at && [" · expires ", when(expires_at)]];
  return h(
    "article",
    { key: id, class: "card stack question", "aria-label": question },
    h("header", {}, h("h2", {}, question), h("small", { class: "muted" }, agentLink(agent), times)),
    details != null && payload(details),
    answerForm(schema, answer),
  );
}
