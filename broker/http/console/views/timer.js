// timer.js: one timer with its message, and what has become of its key.
import { link } from "../lib/address.js";
import { Failure, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { instant } from "../lib/format.js";
import { live, rights } from "../lib/live.js";
import {
  button,
  card,
  code,
  empty,
  facts,
  faint,
  loaded,
  messageView,
  note,
  pill,
  time,
} from "../lib/widgets.js";
import { editRule } from "./schedule.js";
import { suggestions } from "./search.js";
import { fitsPath, liveTimer, nameOf, ruleOf, skip, timerButtons } from "./timer_acts.js";

/** @typedef {import("../lib/widgets.js").Tone} Tone */

/** @type {Record<string, [Tone, string]>} */
const EVENTS = {
  scheduled: ["info", "Scheduled"],
  moved: ["info", "Moved"],
  replaced: ["info", "Replaced"],
  cancelled: ["plain", "Cancelled"],
  fired: ["good", "Fired"],
  expired: ["warn", "Expired"],
  dead: ["bad", "Dead letter"],
};

/** @type {Record<string, [Tone, string]>} */
const STATES = {
  waiting: ["info", "Waiting"],
  in_flight: ["info", "In flight"],
  done: ["good", "Done"],
  dead: ["bad", "Dead letter"],
  expired: ["warn", "Expired"],
};

/** @param {{event: string}} event */
export function eventPill({ event }) {
  return pill(...(EVENTS[event] ?? ["plain", event]));
}

/**
 * @param {import("../lib/live.js").Ask} get
 * @param {string} topic
 * @param {string} key
 * @returns {Promise<{events: any[], groups: any[]}>}
 */
export async function readHistory(get, topic, key) {
  try {
    if (fitsPath(key)) return await get(url`topics/${topic}/timers/${key}/history`);
  } catch (error) {
    if (!(error instanceof Failure) || error.status !== 404) throw error;
  }
  return { events: [], groups: [] };
}

/**
 * @param {{events: any[], groups: any[]}} history
 * @param {string} key
 */
function timeline({ events, groups }, key) {
  if (events.length === 0) return empty("timers", "No events are kept for this key");
  const items = events.map((event) => {
    const [tone, word] = EVENTS[event.event] ?? ["plain", event.event];
    const details = [
      event.dueMs && `due ${instant(event.dueMs)}`,
      event.user && `by ${event.user}`,
      event.group && `for ${event.group}`,
      event.reason,
    ];
    return h(
      "li",
      { class: tone },
      h("strong", {}, word),
      " ",
      time(event.atMs),
      h("p", {}, details.filter(Boolean).join(" · ")),
    );
  });
  const states = groups.map(({ group, state }) => {
    const href = link("groups", { group, letter: state === "dead" && key });
    return h("li", {}, h("a", { href }, group), " ", pill(...(STATES[state] ?? ["plain", state])));
  });
  return [
    groups.length > 0 && [
      h("h3", {}, "Its last firing, by consumer group"),
      h("ul.matches", {}, states),
    ],
    h("ol.timeline", { reversed: true }, items.reverse()),
  ];
}

/** @param {any} timer */
function schedule(timer) {
  const may = rights({ topic: timer.topic }).send;
  const isRepeat = Boolean(ruleOf(timer));
  return card(
    "Schedule",
    isRepeat && [
      button("Skip next run", () => skip(timer), { may }),
      button("Change rule", () => editRule(timer), { may }),
    ],
    facts([
      ["Due", time(timer.dueMs)],
      ["Rule", isRepeat && (timer.every ? `Every ${timer.every}` : code(timer.cron))],
      ["Zone", timer.cron && (timer.zone ?? "UTC")],
      ["Runs left", isRepeat && (timer.times ?? "No limit")],
      ["Not before", timer.start],
      ["Not after", timer.until],
      [
        "Missed runs",
        isRepeat && (timer.missed === "all" ? "Each is delivered" : "Delivered as one"),
      ],
      ["Jitter", timer.jitter && `Up to ${timer.jitter}`],
      ["Expires", timer.expire && `${timer.expire} after it is due`],
      ["Next runs", timer.nextMs?.map((/** @type {number} */ ms) => h("div", {}, time(ms)))],
      ["Handle", !timer.key && code(timer.handle)],
    ]),
  );
}

/**
 * @param {{topic: string, key: string, handle: string}} target Without a topic, all are searched.
 * @returns {import("../lib/widgets.js").Page}
 */
export function timerPage(target) {
  const { topic, key } = target;
  /** @type {[string, string][]} */
  const parents = [["Timers", link("timers")]];
  if (!topic) return { title: `Search for “${key}”`, parents, body: suggestions(topic, key) };

  parents.push([topic, link("timers", { topic })]);
  const entry = liveTimer(target);
  const history = key && live(`history ${topic} ${key}`, (get) => readHistory(get, topic, key));
  const timer = entry.data?.timer;
  const last = history && history.data?.events.at(-1);
  const past =
    history &&
    card(
      "History",
      undefined,
      loaded(history, (data) => timeline(data, key)),
    );

  function notPending() {
    if (!history)
      return note(
        "plain",
        "No timer with this handle is pending. It has fired, or was moved or cancelled.",
      );
    const summary = [
      "No timer with the key ",
      h("code.exact", {}, `“${key}”`),
      ` is pending in ${topic}.`,
    ];
    if (last || !history.data) return [note("plain", summary), past];
    return [
      note("plain", summary, " ", faint("The topic has no history of it either.")),
      suggestions(topic, key),
    ];
  }
  const pending = () =>
    h(
      "div.columns",
      {},
      h("div", {}, schedule(timer), card("Message", undefined, messageView(timer))),
      past,
    );
  return {
    title: key || (timer ? nameOf(timer) : "Timer"),
    parents,
    badges: timer
      ? timer.held
        ? pill("warn", "Held")
        : pill("info", "Pending")
      : entry.data && last && eventPill(last),
    actions: timer && timerButtons(timer),
    body: loaded(entry, () => (timer ? pending() : notPending())),
  };
}
