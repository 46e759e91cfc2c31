// topics.js: the list of topics, which leads to each one's timers.
import { link } from "../lib/address.js";
import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { everyOne, live, SELDOM_MS } from "../lib/live.js";
import { pageOf } from "../lib/paging.js";
import { card, empty, field, filters, loaded, table } from "../lib/widgets.js";
import { scheduleButton } from "./schedule.js";
import { timerPage } from "./timer.js";
import { describeRange, rangeOf, timerList } from "./timer_list.js";
import { topicBadges } from "./topic_controls.js";

/** A count by due time reads the disk, so only this many topics are counted. */
const TOPICS_COUNTED_MAX = 100;

/** @type {import("../lib/widgets.js").Column[]} */
export const TOPIC_COLUMNS = [
  {
    name: "Topic",
    kind: "main",
    cell: (topic) => [
      h("a", { href: link("timers", { topic: topic.name }) }, topic.name),
      " ",
      topicBadges(topic),
    ],
  },
  { name: "Pending", kind: "number", cell: (topic) => topic.timers.pending },
  { name: "Finished", kind: "number", cell: (topic) => topic.timers.finished },
  { name: "Cancelled", kind: "number", cell: (topic) => topic.timers.cancelled },
  { name: "In its queues", kind: "number", cell: (topic) => topic.messages },
];

/**
 * Leaves out the broker's own topics, such as those for retries and dead letters.
 * @param {any[]} topics
 */
export function busiestFirst(topics) {
  return topics
    .filter((topic) => !topic.name.startsWith("%"))
    .sort((a, b) => b.timers.pending - a.timers.pending || a.name.localeCompare(b.name));
}

/**
 * @param {any[]} topics
 * @param {ReturnType<typeof rangeOf>} range
 */
function dueInRange(topics, range) {
  const busy = topics.filter((topic) => topic.timers.pending);
  const entry = live(
    withQuery("topics in range", range),
    async (ask) => {
      const rows = [];
      let missing;
      for (const { name } of busy.slice(0, TOPICS_COUNTED_MAX)) {
        const answer = await ask(withQuery("counts", { topic: name, ...range }));
        if (answer.counts[0]) rows.push({ name, due: answer.counts[0] });
        missing ??= answer.missing;
      }
      return { rows, missing };
    },
    SELDOM_MS,
  );
  /** @type {(topic: string) => string} */
  const href = (topic) => link("timers", { topic, from: range.fromMs, until: range.untilMs });
  /** @type {import("../lib/widgets.js").Column[]} */
  const columns = [
    { name: "Topic", kind: "main", cell: ({ name }) => h("a", { href: href(name) }, name) },
    { name: "Timers", kind: "number", cell: ({ due }) => due },
  ];
  return loaded(entry, ({ rows }) => [
    rows.length ? table(columns, rows, (row) => row.name) : empty("timers", "No timer is due then"),
    busy.length > TOPICS_COUNTED_MAX &&
      h(
        "p.caption",
        {},
        `Only the ${TOPICS_COUNTED_MAX} busiest of ${count(busy.length)} topics were counted.`,
      ),
  ]);
}

/**
 * @param {any[]} topics
 * @param {string} wanted
 */
function topicList(topics, wanted) {
  if (topics.length === 0)
    return empty("timers", "No topics yet", "A topic appears when a message is first sent to it.");
  const found = topics.filter(({ name }) =>
    name.toLowerCase().includes(wanted.trim().toLowerCase()),
  );
  const { items, pager } = pageOf(found, "topic");
  return [
    filters(field("Name contains", "name", { value: wanted })),
    found.length
      ? table(TOPIC_COLUMNS, items, (topic) => topic.name)
      : empty("search", `No topic's name contains “${wanted}”`),
    pager,
  ];
}

/**
 * @param {URLSearchParams} query
 * @returns {import("../lib/widgets.js").Page}
 */
export function timers(query) {
  const topic = query.get("topic")?.trim() ?? "";
  const [key, handle] = [query.get("key") ?? "", query.get("handle") ?? ""];
  if (key || (topic && handle)) return timerPage({ topic, key, handle });
  if (topic) return timerList(topic, query);

  const range = rangeOf(query);
  const during = describeRange(range);
  const list = loaded(everyOne("topics"), ({ items }) =>
    during
      ? dueInRange(busiestFirst(items), range)
      : topicList(busiestFirst(items), query.get("name") ?? ""),
  );
  return {
    title: "Timers",
    actions: scheduleButton(),
    body: card(during ? `Timers ${during}` : "Topics", undefined, list),
  };
}
