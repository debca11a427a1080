import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { heading } from "../parts/display.js";
import { draftedQuestions, questionCard } from "../parts/question.js";
import { empty } from "../parts/states.js";
import { filteredWorklist } from "../parts/worklist.js";

export function questionsPage(route, signal) {
  const list = {
    load: (query, signal) => get("questions", query, signal),
    card: questionCard,
    earlier: draftedQuestions,
    nothing: () => empty("No open questions", "When an agent asks one, it shows here with a form."),
  };
  const top = heading("Questions", "What agents are waiting for a person to answer, oldest first.");
  return h("div", { class: "page narrow" }, top, filteredWorklist(route, list, signal));
}
