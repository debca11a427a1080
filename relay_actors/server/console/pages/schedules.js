import { get, path, remove, update } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { actionButton, dialogButton } from "../parts/actions.js";
import { agentLink, badge, facts, folded, heading, marks, when } from "../parts/display.js";
import { empty, live } from "../parts/states.js";

export function schedulesPage(_, signal) {
  const view = live((signal) => get("schedules", {}, signal), render, signal);
  return h("div", { class: "page narrow" }, heading("Schedules", "Work that starts by the clock."), view.element);
}

function render({ items }) {
  if (!items.length) return empty("No schedules", "Make one with ", h("code", {}, "app.schedule(...)"));
  return items.map(scheduleCard);
}

function scheduleCard(schedule) {
  const { name, type, target, input, paused, next_tick, last_tick, last_run, running, waiting, skipped } = schedule;
  const runs = href("agents", "", { label: `relay.schedule=${name}` });
  const last = [type === "agent" && last_run && [agentLink(last_run), ", "], last_tick && when(last_tick)];
  return h(
    "article",
    { key: name, class: "card stack", "aria-label": name },
    h(
      "header",
      { class: "heading" },
      h(
        "div",
        { class: "title" },
        h("h2", {}, name),
        paused && badge("paused", "warn"),
        running && badge("running", "busy"),
      ),
      h("div", { class: "buttons", tabindex: -1 }, controls(schedule)),
    ),
    marks(schedule),
    facts(
      ["When", [h("code", {}, schedule.when), ` ${schedule.timezone}`]],
      [type === "agent" ? "Spawns" : "Calls", type === "agent" ? h("a", { href: runs }, target) : target],
      next_tick && ["Next", when(next_tick)],
      last_tick && ["Last", last],
      waiting > 0 && ["Ticks waiting", count(waiting)],
      skipped > 0 && ["Ticks skipped", count(skipped)],
    ),
    input != null && folded("Input", input),
  );
}

function controls({ name, paused, declared }) {
  const route = path`schedules/${name}`;
  const setPaused = async () => (await update(route, { paused: !paused }), `${paused ? "Resumed" : "Paused"} ${name}`);
  const unschedule = async () => ((await remove(route)).removed ? `Removed ${name}` : `${name} was gone already`);
  const text = `Its runs go on.${declared ? " An app declares it, so take it out of the code too." : ""}`;
  return [
    actionButton(paused ? "Resume" : "Pause", setPaused),
    dialogButton("Remove", unschedule, { title: `Remove the schedule ${name}?`, text, danger: true }),
  ];
}
