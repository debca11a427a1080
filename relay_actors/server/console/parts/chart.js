// Stacked bars, one for each minute or day.

import { h } from "../lib/dom.js";
import { clock, count } from "../lib/format.js";

const MINUTES = { unit: "minutes", time: (at) => clock(at, "short"), amount: count, whole: true };

/** A series is `{member, label, tone}`, where `member` is an amount in each of the `periods`, which begins `at`. */
export function chart(periods, series, { unit, time, amount, whole } = MINUTES) {
  const height = (period) => series.reduce((sum, { member }) => sum + period[member], 0);
  const top = roundedUp(Math.max(...periods.map(height)) || 1, whole);
  const total = ({ member }) => periods.reduce((sum, period) => sum + period[member], 0);

  function bar(period) {
    const values = series.map(({ member, label }) => `${label} ${amount(period[member])}`);
    const part = ({ member, tone }) => h("i", { class: tone, style: { height: `${(100 * period[member]) / top}%` } });
    return h("div", { title: `${time(period.at)}: ${values.join(", ")}` }, series.map(part));
  }

  const legend = series.map((each) =>
    h("span", {}, h("i", { class: each.tone }), `${each.label} ${amount(total(each))}`),
  );
  const times = [0, periods.length >> 1, -1].map((index) => h("span", {}, time(periods.at(index).at)));
  return h(
    "figure",
    { class: "chart" },
    h(
      "div",
      { class: "scale", "aria-hidden": "true" },
      [top, top / 2, 0].map((mark) => h("span", {}, amount(mark))),
    ),
    h("div", { class: "bars", "aria-hidden": "true" }, periods.map(bar)),
    h("div", { class: "times", "aria-hidden": "true" }, times),
    h("figcaption", {}, legend, h("span", { class: "muted" }, `in ${periods.length} ${unit}`)),
  );
}

/** A round number whose half is round too, and `whole` if it must be. */
function roundedUp(value, whole) {
  const step = 2 * 10 ** Math.max(whole ? 0 : -4, Math.floor(Math.log10(value / 2)));
  return Math.max(1, Math.ceil(value / step)) * step;
}
