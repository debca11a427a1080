import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { heading } from "../parts/display.js";
import { questionCard } from "../parts/question.js";
import { empty, live } from "../parts/states.js";

const MOST_SHOWN = 50;

export function questionsPage(_, signal) {
  const view = live((signal) => get("questions", {}, signal), render, signal);
  const top = heading("Questions", "What agents are waiting for a person to answer, oldest first.");
  return h("div", { class: "page narrow" }, top, view.element);
}

function render({ items }) {
  if (!items.length) return empty("No open questions", "When an agent asks one, it shows here with a form.");
  const rest = items.length - MOST_SHOWN;
  return [
    items.slice(0, MOST_SHOWN).map(questionCard),
    rest > 0 && h("p", { class: "muted" }, `${count(rest)} more will show as these are answered.`),
  ];
}
