// What a person has typed and not yet sent. It is kept for the tab, so that it outlasts a change of page or a reload.

import { session } from "./api.js";

// A browser stores about 5 MB. What does not fit lasts until a reload.
const oversized = new Map();

const prefix = () => `relay-actors draft ${JSON.stringify([location.pathname, session.namespace, session.name])} `;
const stored = () => [...Object.keys(sessionStorage), ...oversized.keys()].filter((key) => key.startsWith(prefix()));

/** Undefined if there is none. */
export function draft(name) {
  const text = oversized.get(prefix() + name) ?? sessionStorage.getItem(prefix() + name);
  return text ? JSON.parse(text) : undefined;
}

export function keepDraft(name, value) {
  dropDraft(name);
  try {
    sessionStorage.setItem(prefix() + name, JSON.stringify(value));
  } catch {
    oversized.set(prefix() + name, JSON.stringify(value));
  }
}

export function dropDraft(name) {
  sessionStorage.removeItem(prefix() + name);
  oversized.delete(prefix() + name);
}

export const draftNames = () => stored().map((key) => key.slice(prefix().length));
