// What agents have spent: by day in a chart, and by group in a table.

import { get, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dollars } from "../lib/format.js";
import { chart } from "../parts/chart.js";
import { card, heading, table } from "../parts/display.js";
import { filtersOf } from "../parts/filters.js";
import { empty, live } from "../parts/states.js";

const DAY_MS = 86_400_000;
const EVERY_MS = 30_000;
const SPANS = ["7", "30", "90"];
const TONES = ["busy", "good", "warn", "bad"];
const MOST_ROWS = 200;

const tokens = ({ input_tokens, output_tokens }) => input_tokens + output_tokens;
const date = (at) => new Date(at).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

export function usagePage(route, signal) {
  const filters = filtersOf(route, () => view.refresh(), signal);
  const chosen = (name, choices, usual) => (choices.includes(filters.values[name]) ? filters.values[name] : usual);
  const keys = ["model", "kind", ...(session.tenant ? [] : ["tenant"])];

  async function load(signal) {
    const key = filters.values.key ? `label:${filters.values.key}` : chosen("by", keys, "model");
    const length = Number(chosen("days", SPANS, "30"));
    const first = (Math.floor(Date.now() / DAY_MS) - length + 1) * DAY_MS;
    const days = Array.from({ length }, (_, day) => new Date(first + day * DAY_MS).toISOString());
    const { items } = await get("usage", { by: ["day", key], since: days[0], ...filters.marks() }, signal);
    return { key, days, items };
  }

  function select(name, label, choices, usual, text) {
    const option = (value) => h("option", { value, selected: value === chosen(name, choices, usual) }, text(value));
    const onchange = ({ target }) => filters.set({ [name]: target.value });
    return h("select", { "aria-label": label, onchange }, choices.map(option));
  }

  const view = live(load, render, signal, EVERY_MS);
  const controls = h(
    "search",
    { class: "filters" },
    select("days", "Period", SPANS, "30", (days) => `Last ${days} days`),
    select("by", "Group by", keys, "model", (key) => `By ${key}`),
    filters.box("key", "Group by label", "Or by a label's key"),
    filters.markBoxes(),
  );
  return h("div", { class: "page" }, heading("Usage", "What agents have spent. Days are in UTC."), controls, view.element);
}

function render({ key, days, items }) {
  if (!items.length) return h("div", { class: "card" }, empty("Nothing spent", "Model requests are counted here."));
  // With no prices, only tokens are known.
  const priced = items.some(({ usage }) => usage.usd);
  const size = priced ? ({ usd }) => usd : tokens;
  const sum = (totals, amount) => totals.reduce((all, { usage }) => all + amount(usage), 0);
  const groups = [...Map.groupBy(items, ({ group }) => group[key])]
    .map(([name, totals]) => ({ label: name ?? "(none)", totals }))
    .sort((one, other) => sum(other.totals, size) - sum(one.totals, size));

  const shown = groups.slice(0, TONES.length);
  const rest = groups.slice(TONES.length).flatMap(({ totals }) => totals);
  if (rest.length) shown.push({ label: "(others)", totals: rest });
  const on = (at) => ({ totals }) => sum(totals.filter(({ group }) => at.startsWith(group.day)), size);
  const periods = days.map((at) => ({ at, ...shown.map(on(at)) }));
  const series = shown.map(({ label }, member) => ({ member, label, tone: TONES[member] ?? "rest" }));
  const scale = { unit: "days", time: date, amount: priced ? dollars : count, whole: !priced };

  const column = (title, amount, text, kind) => [title, ({ totals }) => text(sum(totals, amount)), kind];
  // A phone has room beside a model's name only for what the chart shows.
  const [ofTokens, ofCost] = priced ? ["number wide", "number"] : ["number", "number wide"];
  const columns = [
    [key.startsWith("label:") ? key.slice("label:".length) : key[0].toUpperCase() + key.slice(1), ({ label }) => label],
    column("Input tokens", (usage) => usage.input_tokens, count, ofTokens),
    column("Of those, cached", (usage) => usage.cached_tokens, count, "number wide"),
    column("Output tokens", (usage) => usage.output_tokens, count, ofTokens),
    column("Cost", (usage) => usage.usd, dollars, ofCost),
  ];
  return [
    card(priced ? "Cost each day" : "Tokens each day", chart(periods, series, scale)),
    card(
      groups.length > MOST_ROWS ? `The largest ${MOST_ROWS} of ${count(groups.length)}` : "Totals",
      table(columns, groups.slice(0, MOST_ROWS), ({ label }) => label),
    ),
  ];
}
