// Stacked bars, one for each minute.

import { h } from "../lib/dom.js";
import { clock, count } from "../lib/format.js";

/** A series is `{member, label, tone}`, where `member` is a count in each minute. */
export function chart(minutes, series) {
  const height = (minute) => series.reduce((sum, { member }) => sum + minute[member], 0);
  const top = roundedUp(Math.max(...minutes.map(height)));
  const total = ({ member }) => minutes.reduce((sum, minute) => sum + minute[member], 0);

  function bar(minute) {
    const values = series.map(({ member, label }) => `${label} ${count(minute[member])}`);
    const part = ({ member, tone }) => h("i", { class: tone, style: { height: `${(100 * minute[member]) / top}%` } });
    return h("div", { title: `${clock(minute.at, "short")}: ${values.join(", ")}` }, series.map(part));
  }

  const legend = series.map((each) =>
    h("span", {}, h("i", { class: each.tone }), `${each.label} ${count(total(each))}`),
  );
  const times = [0, minutes.length >> 1, -1].map((index) => h("span", {}, clock(minutes.at(index).at, "short")));
  return h(
    "figure",
    { class: "chart" },
    h(
      "div",
      { class: "scale", "aria-hidden": "true" },
      [top, top / 2, 0].map((mark) => h("span", {}, count(mark))),
    ),
    h("div", { class: "bars", "aria-hidden": "true" }, minutes.map(bar)),
    h("div", { class: "times", "aria-hidden": "true" }, times),
    h("figcaption", {}, legend, h("span", { class: "muted" }, `in ${minutes.length} minutes`)),
  );
}

/** A round number whose half is whole. */
function roundedUp(value) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(value / 2)));
  return Math.max(1, Math.ceil(value / step)) * step;
}
