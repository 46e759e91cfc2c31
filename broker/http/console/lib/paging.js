// paging.js: lists that are shown a page at a time. The page is in the address.
import { here, linkHere } from "./address.js";
import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { live } from "./live.js";

const PAGE = 50;
/** The API's cursors lead only forwards, so the address keeps this many for going back. */
const CURSORS_KEPT = 20;
/** The broker may answer with a short page, and is then asked for more. */
const REQUESTS_PER_PAGE_MAX = 20;

function pageNumber() {
  return Math.max(1, Math.floor(Number(here().query.get("page"))) || 1);
}

/**
 * @param {string} noun
 * @param {number | undefined} total
 * @param {string | false} previous
 * @param {string | false} next
 */
function pager(noun, total, previous, next) {
  const page = pageNumber();
  const last = Math.max(page + Number(Boolean(next)), Math.ceil((total ?? 0) / PAGE));
  /** @type {(label: string, href: string | false) => import("./dom.js").Content} */
  const step = (label, href) => h("a.button", { href, "aria-disabled": !href && "true" }, label);
  const place = `Page ${count(page)}${total === undefined ? "" : ` of ${count(last)}`}`;
  const summary = [total !== undefined && counted(total, noun), last > 1 && place];
  const steps = [
    step("First", page > 1 && linkHere({})),
    step("Previous", previous),
    step("Next", next),
  ];
  return h(
    "div.pager",
    {},
    h("span.faint", {}, summary.filter(Boolean).join(" · ")),
    last > 1 && h("nav.buttons", { "aria-label": "Pages of the list" }, steps),
  );
}

/**
 * For a list that has been loaded whole.
 * @param {any[]} all
 * @param {string} noun
 */
export function pageOf(all, noun) {
  const page = pageNumber();
  const previous = page > 1 && linkHere({ page: page - 1 });
  const next = page * PAGE < all.length && linkHere({ page: page + 1 });
  return {
    items: all.slice((page - 1) * PAGE, page * PAGE),
    pager: pager(noun, all.length, previous, next),
  };
}

/**
 * The present page of a list that the API gives by cursor, as `items`.
 * @param {string} path
 * @param {Record<string, unknown>} parameters
 * @param {string} member Of the answer, that holds the list.
 */
export function livePage(path, parameters, member) {
  const start = here().query.getAll("after").at(-1);
  return live(withQuery(path, { ...parameters, start }), async (ask) => {
    const page = { items: /** @type {any[]} */ ([]), cursor: start, missing: undefined };
    for (let i = 0; i < REQUESTS_PER_PAGE_MAX; i++) {
      const limit = PAGE - page.items.length;
      const answer = await ask(withQuery(path, { ...parameters, limit, cursor: page.cursor }));
      page.items.push(...answer[member]);
      page.cursor = answer.cursor;
      page.missing ??= answer.missing;
      if (!page.cursor || page.items.length >= PAGE) break;
    }
    return page;
  });
}

/**
 * @param {string} noun
 * @param {number | undefined} total
 * @param {string | undefined} cursor Of the next page.
 */
export function cursorPager(noun, total, cursor) {
  const [page, trail] = [pageNumber(), here().query.getAll("after")];
  const canGoBack = page === 2 || trail.length > 1;
  return pager(
    noun,
    total,
    canGoBack && linkHere({ page: page - 1, after: trail.slice(0, -1) }),
    Boolean(cursor) && linkHere({ page: page + 1, after: [...trail, cursor].slice(-CURSORS_KEPT) }),
  );
}
