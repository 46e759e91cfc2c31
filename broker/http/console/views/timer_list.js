// timer_list.js: one topic's pending timers, narrowed by prefix, tag and due time.
import { exactKey, link, timerLink } from "../lib/address.js";
import { api, url, withQuery } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted, instant, pickedMs, pickerTime, ZONE } from "../lib/format.js";
import { live, rights, SELDOM_MS } from "../lib/live.js";
import { cursorPager, livePage } from "../lib/paging.js";
import { timeField } from "../lib/when.js";
import {
  button,
  card,
  empty,
  field,
  filters,
  loaded,
  note,
  pill,
  table,
  tiles,
  time,
} from "../lib/widgets.js";
import { scheduleButton } from "./schedule.js";
import { nameOf, ruleOf, timerButtons } from "./timer_acts.js";
import { topicBadges, topicButtons } from "./topic_controls.js";

const LAST_MS = Date.UTC(9999, 0);

/** @typedef {{prefix: string, tag: string, fromMs: number, untilMs: number}} Narrowing */

/**
 * An end that is open is 0.
 * @param {URLSearchParams} query
 */
export function rangeOf(query) {
  const [fromMs, untilMs] = ["from", "until"].map((name) => {
    const ms = Math.floor(Number(query.get(name)));
    return ms > 0 && ms < LAST_MS ? ms : 0;
  });
  return { fromMs, untilMs };
}

/** @param {{fromMs: number, untilMs: number}} range */
export function describeRange({ fromMs, untilMs }) {
  const ends = [
    fromMs && `from ${instant(fromMs)}`,
    untilMs && `before ${instant(untilMs)}`,
  ].filter(Boolean);
  return ends.length ? `due ${ends.join(" and ")} (${ZONE})` : "";
}

/** @param {Narrowing} narrowing */
function describe(narrowing) {
  const { prefix, tag } = narrowing;
  const parts = [
    prefix && `whose key starts with “${prefix}”`,
    tag && `with the tag “${tag}”`,
    describeRange(narrowing),
  ];
  return parts.filter(Boolean).join(", ");
}

const IN_BULK = {
  Cancel: {
    method: "DELETE",
    path: "timers",
    done: "Cancelled",
    effect: "They will never be delivered, and a repeat ends for good.",
  },
  Fire: {
    method: "POST",
    path: "fire",
    done: "Fired",
    effect: "They are delivered now, in order. A repeat then goes on as planned.",
  },
};

/**
 * Counts the timers first. With nothing to narrow them, the topic's name must be typed.
 * @param {keyof IN_BULK} verb
 * @param {string} topic
 * @param {Narrowing} narrowing
 */
function changeAll(verb, topic, narrowing) {
  const { method, path, done, effect } = IN_BULK[verb];
  const which = describe(narrowing);
  /** @type {(dryRun: boolean) => Promise<any>} */
  const request = (dryRun) =>
    api(withQuery(url`topics/${topic}/${path}`, { ...narrowing, all: !which, dryRun }), { method });
  ask(`${verb} ${which ? "the matching" : "all"} timers of ${topic}`, (values) => {
    const trial = live(
      withQuery(`dry run ${verb} ${topic}`, narrowing),
      () => request(true),
      SELDOM_MS,
    );
    const found = trial.isOld ? 0 : (trial.data?.count ?? 0);
    return {
      body: [
        loaded(trial, (data) =>
          h(
            "p",
            {},
            `${topic} has `,
            h("strong", {}, counted(data.count, "timer")),
            which ? ` ${which}.` : ".",
          ),
        ),
        note("warn", `${effect} That cannot be undone.`),
        !which && field(`Type ${topic} to confirm`, "confirmation"),
      ],
      verb: trial.data ? `${verb} ${counted(trial.data.count, "timer")}` : verb,
      isDangerous: true,
      act:
        found > 0 &&
        Boolean(which || values.confirmation?.trim() === topic) &&
        (async () => {
          const { count } = await request(false);
          return count
            ? `${done} ${counted(count, "timer")} of ${topic}.`
            : { tone: "warn", text: "Nothing was changed: no such timer was pending any more." };
        }),
    };
  });
}

/**
 * @param {string} topic
 * @param {Narrowing} narrowing
 */
function narrowingForm(topic, narrowing) {
  const { prefix, tag, fromMs, untilMs } = narrowing;
  return filters(
    [
      field("Key starts with", "prefix", { value: prefix }),
      field("Tag", "tag", { value: tag }),
      timeField("Due from", "from", fromMs ? pickerTime(fromMs) : ""),
      timeField("Due before", "until", untilMs ? pickerTime(untilMs) : ""),
    ],
    (values) => ({
      prefix: values.prefix.trim(),
      tag: values.tag.trim(),
      from: pickedMs(values.from, fromMs),
      until: pickedMs(values.until, untilMs),
    }),
    describe(narrowing) && h("a.button", { href: link("timers", { topic }) }, "Clear"),
  );
}

/** @type {import("../lib/widgets.js").Column[]} */
const COLUMNS = [
  {
    name: "Key or id",
    kind: "main",
    cell: (timer) => h("a.key", { href: timerLink(timer) }, nameOf(timer)),
  },
  {
    name: "Due",
    cell: (timer) => [
      time(timer.dueMs),
      timer.held && pill("warn", "Held"),
      timer.damaged && pill("bad", "Damaged"),
    ],
  },
  { name: "Tag", cell: (timer) => timer.tag && pill("plain", timer.tag) },
  { name: "Repeats", cell: ruleOf },
  { name: "Actions", kind: "actions", cell: (timer) => h("div.buttons", {}, timerButtons(timer)) },
];

/**
 * @param {string} topic
 * @param {Narrowing} narrowing
 * @param {number | undefined} pending
 */
function list(topic, narrowing, pending) {
  const which = describe(narrowing);
  const counts = which && live(withQuery("counts", { topic, ...narrowing }), undefined, SELDOM_MS);
  const total = counts ? counts.data?.counts[0] : pending;
  const nothing = which
    ? empty("search", "No timer matches", `${topic} has no pending timer ${which}.`)
    : empty(
        "timers",
        "No timer is pending",
        "To see what became of one, search for its key above.",
      );
  return loaded(livePage(url`topics/${topic}/timers`, narrowing, "timers"), ({ items, cursor }) => [
    items.length
      ? table(COLUMNS, items, (timer) => exactKey(timer) ?? timer.handle)
      : cursor || total
        ? empty("timers", "No timers on this page")
        : nothing,
    cursorPager("timer", total, cursor),
  ]);
}

/** @param {any} topic */
function figures({ timers, messages }) {
  return tiles([
    { name: "Pending", value: timers.pending },
    { name: "Held", value: timers.held ?? 0, tone: timers.held > 0 && "warn" },
    { name: "Finished", value: timers.finished },
    { name: "Cancelled", value: timers.cancelled },
    { name: "Expired", value: timers.expired ?? 0 },
    { name: "In its queues", value: messages },
  ]);
}

/**
 * @param {string} topic
 * @param {URLSearchParams} query
 * @returns {import("../lib/widgets.js").Page}
 */
export function timerList(topic, query) {
  /** @type {Pick<import("../lib/widgets.js").Page, "title" | "parents">} */
  const place = { title: topic, parents: [["Timers", link("timers")]] };
  const entry = live(url`topics/${topic}`);
  if (entry.failure?.word === "not_found") {
    const others = h("a", { href: link("timers") }, "See all topics");
    return {
      ...place,
      body: h("div.card", {}, empty("search", `There is no topic “${topic}”`, others)),
    };
  }
  const narrowing = {
    prefix: query.get("prefix") ?? "",
    tag: query.get("tag") ?? "",
    ...rangeOf(query),
  };
  const { send, read } = rights({ topic });
  const [may, which] = [send && read, describe(narrowing) ? "matching" : "all"];
  const inBulk = [
    button(`Fire ${which}`, () => changeAll("Fire", topic, narrowing), { may }),
    button(`Cancel ${which}`, () => changeAll("Cancel", topic, narrowing), { may, kind: "danger" }),
  ];
  return {
    ...place,
    badges: entry.data && topicBadges(entry.data),
    actions: [entry.data && topicButtons(entry.data), scheduleButton(topic)],
    body: [
      loaded(entry, figures),
      card(
        "Pending timers",
        inBulk,
        narrowingForm(topic, narrowing),
        list(topic, narrowing, entry.data?.timers.pending),
      ),
    ],
  };
}
