// live.js: data that is loaded again and again for as long as the page shows it.
//
// A view asks for its data by name each time it is drawn. An answer can only reach the entry that
// asked for it, so a late one never replaces the answer to a newer question.
import { api, Failure, withQuery } from "./api.js";
import { redraw } from "./dom.js";

const OFTEN_MS = 2000;
const PATIENCE_MS = 5000;
/** For what makes the broker read its disk. */
export const SELDOM_MS = 5000;

/** @typedef {(path: string, body?: object) => Promise<any>} Ask A body makes it a POST. */

export class Live {
  /** @type {any} The last answer, which outlasts a passing failure. */
  data;
  /** @type {Failure | undefined} */
  failure;
  atMs = 0;
  isWanted = true;
  #load;
  #everyMs;
  #timer = 0;
  #loading = new AbortController();
  #askedMs = 0;

  /**
   * @param {(ask: Ask) => Promise<unknown>} load
   * @param {number} everyMs
   */
  constructor(load, everyMs) {
    this.#load = load;
    this.#everyMs = everyMs;
    this.refresh();
  }

  get isOld() {
    return Boolean(this.failure || (this.#askedMs && Date.now() - this.#askedMs > PATIENCE_MS));
  }

  stop() {
    clearTimeout(this.#timer);
    this.#loading.abort();
  }

  async refresh() {
    this.stop();
    const { signal } = (this.#loading = new AbortController());
    this.#askedMs = Date.now();
    try {
      const data = await this.#load((path, body) =>
        api(path, { signal, body, method: body ? "POST" : "GET" }),
      );
      if (signal.aborted) return;
      [this.data, this.failure, this.atMs] = [data, undefined, Date.now()];
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Failure)) throw error;
      this.failure = error;
      if (!error.isPassing) [this.data, this.atMs] = [undefined, Date.now()];
    }
    this.#askedMs = 0;
    const waitMs = this.failure ? OFTEN_MS : this.#everyMs;
    this.#timer = setTimeout(() => document.hidden || this.refresh(), waitMs);
    redraw();
  }
}

/** @type {Map<string, Live>} */
const entries = new Map();

/**
 * @param {string} name Holds all that the answer depends on. By default it is the path to get.
 * @param {(ask: Ask) => Promise<unknown>} [load]
 */
export function live(name, load = (ask) => ask(name), everyMs = OFTEN_MS) {
  const entry = entries.get(name) ?? new Live(load, everyMs);
  entries.set(name, entry);
  entry.isWanted = true;
  return entry;
}

/** Call it after each drawing. */
export function dropUnwanted() {
  for (const [name, entry] of entries) {
    if (!entry.isWanted) {
      entry.stop();
      entries.delete(name);
    }
    entry.isWanted = false;
  }
}

export function refreshAll() {
  for (const entry of entries.values()) entry.refresh();
}

/** When the oldest of the data that is being drawn came; undefined if there is none. */
export function oldestMs() {
  const shown = [...entries.values()].filter((entry) => entry.isWanted && entry.data);
  return shown.length ? Math.min(...shown.map((entry) => entry.atMs)) : undefined;
}

/**
 * All the topics or all the consumer groups, as `items`.
 * @param {"topics" | "groups"} name
 */
export function everyOne(name) {
  return live(name, async (ask) => {
    const all = { items: /** @type {any[]} */ ([]), missing: undefined };
    for (let from = 0; from !== undefined;) {
      const page = await ask(`${name}?from=${from}`);
      all.items.push(...page[name]);
      all.missing ??= page.missing;
      from = page.next;
    }
    return all;
  });
}

/**
 * What the user may do. Until that is known, nothing.
 * @param {{topic?: string, group?: string}} [about]
 * @returns {Record<string, any>}
 */
export function rights(about = {}) {
  const path = withQuery("rights", about);
  return live(path, undefined, SELDOM_MS).data ?? {};
}

export function health() {
  return live("cluster/health");
}

/** By the broker's clock, which decides what is due. */
export function nowMs() {
  const entry = entries.get("cluster/health");
  return Date.now() + (entry?.data ? entry.data.nowMs - entry.atMs : 0);
}
