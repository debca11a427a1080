// The limits, with what holds and awaits each. A fleet may have a share for each of many tenants, so the fullest show.

import { get, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { badge, card, table } from "./display.js";

const MOST_SHOWN = 10;
const FRESH_MS = 10_000;

const held = ({ permits }) => Object.values(permits).reduce((sum, each) => sum + each, 0);
const share = (tenant) => tenant && h("a", { class: "badge", href: href("agents", "", { tenant }) }, tenant);
const COLUMNS = [
  ["Limit", ({ name, tenant, is_full }) => [name, " ", share(tenant), " ", is_full && badge("full", "warn")]],
  ["In use", (limit) => limit.concurrency != null && `${count(held(limit))} of ${count(limit.concurrency)}`, "number"],
  ["Rate", ({ rate, tokens }) => [rate, tokens && `${tokens} in tokens`].filter(Boolean).join(", "), "number wide"],
  ["Queued", ({ queued }) => count(queued), "number"],
];

/** A function that gives the limits, fullest first. Their cost grows with the tenants, so it seldom reads them anew. */
export function limitReader() {
  let limits = [];
  let readAt = -Infinity;

  return async (signal) => {
    if (session.tenant || performance.now() - readAt < FRESH_MS) return limits;
    const { items } = await get("limits", {}, signal);
    readAt = performance.now();
    return (limits = items.sort((a, b) => b.is_full - a.is_full || b.queued - a.queued));
  };
}

/** The full ones that a queued agent must pass. */
export function limitsOn({ kind, tenant }, limits) {
  const applies = (limit) => limit.tenant === tenant || (limit.tenant === null && !limit.per_tenant);
  return limits.filter((limit) => limit.is_full && limit.kinds.includes(kind) && applies(limit));
}

export function fullLimit({ name, tenant, queued }) {
  const waiting = tenant ? [" for ", h("a", { href: href("agents", "", { tenant, status: "queued" }) }, tenant)] : "";
  return [`The limit ${name} is full`, waiting, `, with ${count(queued)} queued.`];
}

export function limitsCard(limits) {
  const rest = limits.length - MOST_SHOWN;
  const note = rest > 0 && h("small", { class: "footnote muted" }, `And ${plural(rest, "other")}.`);
  const keyOf = ({ name, tenant }) => `${tenant ?? ""} ${name}`;
  return limits.length > 0 && card("Limits", table(COLUMNS, limits.slice(0, MOST_SHOWN), keyOf), note);
}
