// address.js: the part of the address after "#", which holds all that chooses what a page shows.
import { withQuery } from "./api.js";

export function here() {
  const [page, ...query] = location.hash.slice(1).split("?");
  return { page, query: new URLSearchParams(query.join("?")) };
}

/**
 * @param {string} page
 * @param {Record<string, unknown>} [parameters]
 */
export function link(page, parameters = {}) {
  return withQuery(`#${page}`, parameters);
}

/**
 * This page with some parameters changed. Unless they name a page of its list, it is the first.
 * @param {Record<string, unknown>} changes
 */
export function linkHere(changes) {
  const { page, query } = here();
  return link(page, { ...Object.fromEntries(query), page: "", after: "", ...changes });
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

/**
 * The key, unless only the handle names the timer. The API shows bytes that are not UTF-8 as
 * U+FFFD, so such a key is not the timer's own, and may be another's.
 * @param {{key?: string, handle?: string}} timer
 */
export function exactKey({ key, handle }) {
  return handle && key?.includes("\ufffd") ? undefined : key;
}

/** @param {{topic: string, key?: string, handle?: string}} timer */
export function timerLink(timer) {
  const { topic, handle } = timer;
  const key = exactKey(timer);
  return link("timers", key ? { topic, key } : { topic, handle });
}
