// An agent among its ancestors and descendants.

import { findAgent, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/routes.js";
import { stateBadge } from "../parts/display.js";
import { live } from "../parts/states.js";

// Each agent's children take a request, so a large family is shown in part.
const MOST_LISTINGS = 16;
const MOST_CHILDREN = 15;
const MOST_ANCESTORS = 8;
// Of a large family, what is wrong comes first, and then what lives.
const FIRST = [
  { status: "blocked" },
  { cause: "failed", limit: 5 },
  ...["running", "queued", "parked"].map((status) => ({ status })),
];

export function tree(name, signal) {
  const render = (root) => root && h("ul", { class: "tree" }, branch(root, name));
  return live((signal) => load(name, signal), render, signal, 4000).element;
}

async function load(name, signal) {
  const agent = await findAgent(name, signal);
  if (!agent) return null;
  let root = { status: agent.status };
  await addDescendants(root, signal);
  for (let above = 0; root.status.parent && above < MOST_ANCESTORS; above++) {
    const parent = await findAgent(root.status.parent, signal);
    if (!parent) break;
    root = { status: parent.status, children: [root] };
  }
  return root;
}

async function addDescendants(root, signal) {
  async function list(node) {
    const read = (filter) => get("agents", { parent: node.status.name, limit: MOST_CHILDREN, ...filter }, signal);
    const page = await read();
    // A namespace that has not been upgraded refuses a listing by cause.
    const first = page.next ? await Promise.allSettled(FIRST.map(read)) : [];
    const pages = [...first.flatMap(({ value }) => value ?? []), page];
    const byName = new Map(pages.flatMap(({ items }) => items.map((status) => [status.name, { status }])));
    node.children = [...byName.values()].slice(0, MOST_CHILDREN);
    node.more = Boolean(page.next);
    return node.children;
  }

  for (let level = [root], left = MOST_LISTINGS; level.length && left;) {
    const listed = level.slice(0, left);
    left -= listed.length;
    level = (await Promise.all(listed.map(list))).flat();
  }
}

function branch({ status, children = [], more }, current) {
  const { name } = status;
  const link = h("a", { href: href("agents", name), title: name, "aria-current": name === current && "page" }, name);
  const rest = more && h("li", {}, h("a", { href: href("agents", "", { parent: name }) }, "All its children…"));
  const below =
    children.length > 0 &&
    h(
      "ul",
      {},
      children.map((child) => branch(child, current)),
      rest,
    );
  return h("li", { key: name }, h("div", {}, link, stateBadge(status)), below);
}
