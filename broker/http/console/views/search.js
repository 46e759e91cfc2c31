// search.js: looks for a key in other topics, and for keys that are nearly the same.
import { timerLink } from "../lib/address.js";
import { Failure, url, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { everyOne, live } from "../lib/live.js";
import { card, empty, loaded, pill, table, time } from "../lib/widgets.js";
import { eventPill, readHistory } from "./timer.js";
import { findTimer } from "./timer_acts.js";
import { busiestFirst } from "./topics.js";

const TOPICS_SEARCHED_MAX = 100;
/** A search by prefix costs more than one by key. */
const TOPICS_SEARCHED_BY_PREFIX_MAX = 5;
const SIMILAR_KEYS_MAX = 10;
const AGAIN_MS = 30000;

/** @typedef {{topic: string, key: string, dueMs?: number, last?: any}} Match */
/** @typedef {import("../lib/live.js").Ask} Ask */

/**
 * @param {Ask} get
 * @param {string} topic
 * @param {string} key
 * @returns {Promise<Match | undefined>}
 */
async function lookUp(get, topic, key) {
  const [timer, { events }] = await Promise.all([
    findTimer(get, { topic, key }, false),
    readHistory(get, topic, key),
  ]);
  return timer ?? (events.length ? { topic, key, last: events.at(-1) } : undefined);
}

/**
 * Pending keys that start like this one, in any case, or like all of it but its end.
 * @param {Ask} get
 * @param {string} topic
 * @param {string} key
 * @returns {Promise<Match[]>}
 */
async function similar(get, topic, key) {
  const letters = [...key];
  const shortened = [1, 2].map((cut) =>
    letters.slice(0, Math.max(3, letters.length - cut)).join(""),
  );
  for (const prefix of new Set([key, key.toLowerCase(), key.toUpperCase(), ...shortened])) {
    const { timers } = await get(
      withQuery(url`topics/${topic}/timers`, { prefix, limit: SIMILAR_KEYS_MAX }),
    );
    if (timers.length) return timers;
  }
  return [];
}

/**
 * @param {Ask} get
 * @param {string[]} topics
 * @param {string} typed
 */
async function search(get, topics, typed) {
  // What comes along when a key is copied from a mail or a log.
  const key = typed.replace(/^[\s\u200b"'“”`]+|[\s\u200b"'“”`,;]+$/g, "") || typed;
  const found = {
    same: /** @type {Match[]} */ ([]),
    near: /** @type {Match[]} */ ([]),
    searched: 0,
  };
  for (const [index, topic] of topics.slice(0, TOPICS_SEARCHED_MAX).entries()) {
    try {
      const match =
        (await lookUp(get, topic, typed)) ??
        (key === typed ? undefined : await lookUp(get, topic, key));
      if (match) found.same.push(match);
      else if (index < TOPICS_SEARCHED_BY_PREFIX_MAX)
        found.near.push(...(await similar(get, topic, key)));
      found.searched++;
    } catch (error) {
      if (!(error instanceof Failure) || ![403, 404].includes(error.status)) throw error;
    }
  }
  return found;
}

/** @type {import("../lib/widgets.js").Column[]} */
const COLUMNS = [
  { name: "Key", kind: "main", cell: (match) => h("a.key", { href: timerLink(match) }, match.key) },
  { name: "Topic", cell: (match) => match.topic },
  {
    name: "State",
    cell: (match) => (match.last ? eventPill(match.last) : pill("info", "Pending")),
  },
  { name: "When", cell: (match) => time(match.last?.atMs ?? match.dueMs) },
];

/**
 * @param {string} topic Is searched first; may be empty.
 * @param {string} key
 */
export function suggestions(topic, key) {
  const matches = (/** @type {Match[]} */ list) =>
    table(COLUMNS, list, timerLink);
  return loaded(everyOne("topics"), ({ items }) => {
    const names = busiestFirst(items)
      .map(({ name }) => name)
      .sort((a, b) => Number(b === topic) - Number(a === topic));
    const results = live(`search ${topic} ${key}`, (get) => search(get, names, key), AGAIN_MS);
    return loaded(results, ({ same, near, searched }) => {
      const scope =
        searched < names.length
          ? `Searched ${count(searched)} of ${counted(names.length, "topic")}: the busiest that you may read.`
          : `Searched ${counted(searched, "topic")}, in pending timers and in history.`;
      return [
        same.length > 0 && card(topic ? "Did you mean" : "Found", undefined, matches(same)),
        near.length > 0 && card("Similar keys", undefined, matches(near)),
        same.length + near.length === 0 &&
          h(
            "div.card",
            {},
            empty(
              "search",
              `Nothing was found for “${key}”`,
              "History is kept only for the broker's retention time.",
            ),
          ),
        h("p.faint", {}, scope),
      ];
    });
  });
}
