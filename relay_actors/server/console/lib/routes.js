// Addresses are `#/PAGE/NAME?QUERY`. They all begin with `#`, so no name can make a link lead elsewhere.

import { queryString } from "./api.js";

export function href(page, name = "", query = {}) {
  return `#/${page}${name && `/${encodeURIComponent(name)}`}${queryString(query)}`;
}

export function currentRoute() {
  const [, page, name = "", query] = location.hash.match(/^#?\/?([^/?]*)(?:\/([^?]*))?(.*)$/s);
  try {
    return { page, name: decodeURIComponent(name), query: Object.fromEntries(new URLSearchParams(query)) };
  } catch {
    return { page: null, name: "", query: {} };
  }
}

/** Records the page's own state in the address, for a reload or a link, without showing the page anew. */
export function remember(page, name, query) {
  history.replaceState(null, "", href(page, name, query));
}
