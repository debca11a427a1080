// Requests to the gateway. Addresses are relative, because it may be mounted under a prefix.

import { parse } from "./json.js";

const TOKEN = `relay-actors token ${location.pathname}`;
export const TIMEOUT_MS = 45_000;

/** Who is signed in: `name`, `read_only`, `namespace`, and the `tenant` if the token is one's. */
export const session = {};

let unauthorized;

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, { code, message, issues }) {
    super(message);
    Object.assign(this, { status, code, issues: issues ?? [] });
  }

  get temporary() {
    return this.status === 0 || this.status >= 500;
  }
}

export function unreachable() {
  return new ApiError(0, { code: "unreachable", message: "The gateway does not answer. Is it running?" });
}

export const hasToken = () => TOKEN in sessionStorage;

/** A token is printable ASCII. Anything else came with it from a message or a document, and no header can carry it. */
export function setToken(given) {
  const token = given?.replace(/[^!-~]/g, "");
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

/** The handler is told whether it was a token that was refused. */
export function whenUnauthorized(handler) {
  unauthorized = handler;
}

/** A template tag that makes each value one segment of a path. A tab keeps the browser from dropping `.` or `..`. */
export function path(strings, ...values) {
  return String.raw(strings, ...values.map((value) => encodeURIComponent(value).replace(/^\.\.?$/, "$&%09")));
}

/** "?a=1", without the empty members. An array gives its name once for each item. */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value)));
  return text && `?${text}`;
}

/** A successful `Response`, or an `ApiError`. */
export async function request(method, route, { body, headers, signal } = {}) {
  const token = sessionStorage.getItem(TOKEN);
  headers = { ...headers };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${route}`, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {
    throw unreachable();
  });
  if (response.ok) return response;
  // A proxy's error is not in the gateway's form.
  const { error } = await response.json().catch(() => ({}));
  if (response.status === 401) unauthorized(Boolean(token));
  throw new ApiError(response.status, error?.message ? error : { message: `The answer was HTTP ${response.status}.` });
}

async function exchange(method, route, body, signal) {
  const limit = AbortSignal.timeout(TIMEOUT_MS);
  const response = await request(method, route, { body, signal: signal ? AbortSignal.any([signal, limit]) : limit });
  const text = await response.text().catch(() => {
    throw unreachable();
  });
  return text ? parse(text) : null;
}

export const get = (route, query, signal) => exchange("GET", route + queryString(query), undefined, signal);
export const post = (route, body = {}) => exchange("POST", route, body);
export const update = (route, body) => exchange("PATCH", route, body);
export const remove = (route) => exchange("DELETE", route);

/** An agent's status, result and exit, or null if there is no such agent. */
export async function findAgent(name, signal) {
  try {
    return await get(path`agents/${name}`, {}, signal);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** A namespace whose workers are of the last release has no order of time yet, and lists by name. */
export async function newestAgents(query, pages, signal) {
  try {
    return await getPages("agents", { ...query, order: "newest" }, pages, signal);
  } catch (error) {
    if (error.code !== "conflict") throw error;
    return getPages("agents", query, pages, signal);
  }
}

/** Up to `pages` pages of a listing as one. Its `next` is null if that was all. */
export async function getPages(route, query, pages, signal) {
  const items = [];
  let next = null;
  do {
    const page = await get(route, { ...query, after: next }, signal);
    items.push(...page.items);
    next = page.next;
  } while (next && --pages > 0);
  return { items, next };
}
