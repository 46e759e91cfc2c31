// groups.js: the consumer groups, and one group's lag, consumers and settings.
import { link } from "../lib/address.js";
import { url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { everyOne, live } from "../lib/live.js";
import { pageOf } from "../lib/paging.js";
import {
  card,
  code,
  empty,
  facts,
  field,
  filters,
  loaded,
  pill,
  table,
  tiles,
} from "../lib/widgets.js";
import { deadLetters } from "./dead_letters.js";
import { groupButtons, settingsButton } from "./group_controls.js";

/** @typedef {import("../lib/widgets.js").Column} Column */

/** @param {any} group */
function oldestWaiting(group) {
  return group.lag && group.oldestWaitingMs ? duration(group.oldestWaitingMs) : "–";
}

/** @type {Column[]} */
const GROUP_COLUMNS = [
  {
    name: "Group",
    kind: "main",
    cell: ({ name, paused }) => [
      h("a", { href: link("groups", { group: name }) }, name),
      " ",
      paused && pill("warn", "Paused"),
    ],
  },
  { name: "Online", kind: "number", cell: (group) => group.online },
  { name: "Lag", kind: "number", cell: (group) => group.lag },
  { name: "Oldest waiting", kind: "number", cell: oldestWaiting },
  { name: "Unacknowledged", kind: "number", cell: (group) => group.unacknowledged },
  { name: "Retrying", kind: "number", cell: (group) => group.retrying ?? 0 },
  {
    name: "Dead letters",
    kind: "number",
    cell: ({ deadLetters }) => deadLetters && pill("bad", deadLetters.toLocaleString("en")),
  },
];

/**
 * @param {any[]} all
 * @param {string} wanted
 */
function groupList(all, wanted) {
  if (all.length === 0)
    return empty(
      "groups",
      "No consumer groups yet",
      "A group appears when it first receives from a topic.",
    );
  const found = all
    .filter(({ name }) => name.toLowerCase().includes(wanted.trim().toLowerCase()))
    .sort((a, b) => b.deadLetters - a.deadLetters || b.lag - a.lag || a.name.localeCompare(b.name));
  const { items, pager } = pageOf(found, "group");
  return [
    filters(field("Name contains", "name", { value: wanted })),
    found.length
      ? table(GROUP_COLUMNS, items, (group) => group.name)
      : empty("search", `No group's name contains “${wanted}”`),
    pager,
  ];
}

/** @param {any} group */
function figures(group) {
  return tiles([
    { name: "Lag", value: group.lag },
    { name: "Oldest waiting", value: oldestWaiting(group) },
    { name: "Unacknowledged", value: group.unacknowledged },
    { name: "Retrying", value: group.retrying ?? 0 },
    { name: "Dead letters", value: group.deadLetters, tone: group.deadLetters > 0 && "bad" },
    { name: "Expired", value: group.expired ?? 0 },
  ]);
}

/**
 * Dead letters are no lag, so their queues are left out.
 * @param {any} group
 */
function lagByTopic({ queues = [], subscriptions = [] }) {
  const topics = new Map();
  for (const { topic, lag } of queues.filter(
    (/** @type {any} */ queue) => !queue.topic.startsWith("%DLQ%"),
  )) {
    const sum = topics.get(topic) ?? { topic, queues: 0, lag: 0 };
    topics.set(topic, { topic, queues: sum.queues + 1, lag: sum.lag + lag });
  }
  /** @type {Column[]} */
  const columns = [
    {
      name: "Topic",
      kind: "main",
      cell: ({ topic }) =>
        topic.startsWith("%") ? topic : h("a", { href: link("timers", { topic }) }, topic),
    },
    {
      name: "Filter",
      cell: ({ topic }) =>
        subscriptions.find((/** @type {any} */ each) => each.topic === topic)?.expression,
    },
    { name: "Queues", kind: "number", cell: (row) => row.queues },
    { name: "Lag", kind: "number", cell: (row) => row.lag },
  ];
  return topics.size
    ? table(columns, [...topics.values()], (row) => row.topic)
    : empty("groups", "It has read nothing yet");
}

/** @param {any} group */
function settings(group) {
  const members = (group.members ?? []).map((/** @type {any} */ { clientId, address }) =>
    h("div", {}, code(clientId), ` at ${address}`),
  );
  const doubling = `, doubling up to ${duration(group.backoffMaxMs ?? 0)}`;
  return facts([
    ["Retries", group.retries],
    [
      "Back-off",
      group.backoffMs
        ? duration(group.backoffMs) + (group.backoffMaxMs ? doubling : ", doubling")
        : "By the delay levels",
    ],
    ["Kept past retention", group.held > 0 && `About ${group.held}`],
    ["Deleted unread", group.dropped > 0 && group.dropped],
    ["Online", members.length ? members : "None. Consumers that use HTTP are not listed."],
  ]);
}

/**
 * @param {URLSearchParams} query
 * @returns {import("../lib/widgets.js").Page}
 */
export function groups(query) {
  const name = query.get("group");
  if (!name) {
    const list = loaded(everyOne("groups"), ({ items }) =>
      groupList(items, query.get("name") ?? ""),
    );
    return { title: "Consumer groups", body: card("Groups", undefined, list) };
  }
  const entry = live(url`groups/${name}`);
  return {
    title: name,
    parents: [["Consumer groups", link("groups")]],
    badges: entry.data?.paused && pill("warn", "Paused"),
    actions: entry.data && groupButtons(entry.data),
    body: loaded(entry, (group) => [
      figures(group),
      h(
        "div.columns",
        {},
        card("Lag by topic", undefined, lagByTopic(group)),
        card("Settings", settingsButton(group), settings(group)),
      ),
      deadLetters(group, query.get("letter") ?? ""),
    ]),
  };
}
