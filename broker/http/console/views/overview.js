// overview.js: live figures, what falls due when, and the busiest topics.
import { go, link, linkHere } from "../lib/address.js";
import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import {
  count,
  counted,
  DAY,
  duration,
  HOUR,
  instant,
  MINUTE,
  zoneOffsetMs,
} from "../lib/format.js";
import { everyOne, health, live, nowMs, SELDOM_MS } from "../lib/live.js";
import { card, code, loaded, select, table, tiles } from "../lib/widgets.js";
import { scheduleButton } from "./schedule.js";
import { busiestFirst, TOPIC_COLUMNS } from "./topics.js";

const TOPICS_SHOWN = 8;

/** @type {Record<string, {name: string, spanMs: number, barMs: number}>} */
const SPANS = {
  hour: { name: "hour", spanMs: HOUR, barMs: MINUTE },
  day: { name: "24 hours", spanMs: DAY, barMs: 30 * MINUTE },
  month: { name: "30 days", spanMs: 30 * DAY, barMs: DAY },
  year: { name: "365 days", spanMs: 365 * DAY, barMs: 7 * DAY },
};

/**
 * From now to the end of the span. The edges in between are at round times.
 * @param {typeof SPANS[string]} span
 */
function edgesOf({ spanMs, barMs }) {
  const now = nowMs();
  const edges = [now];
  for (let ms = now + barMs - ((now + zoneOffsetMs(now)) % barMs); ms < now + spanMs; ms += barMs)
    edges.push(ms);
  return [...edges, now + spanMs];
}

/**
 * @param {typeof SPANS[string]} span
 * @param {string | undefined} topic
 * @param {{edges: number[], counts: number[]}} data
 */
function drawChart(span, topic, { edges, counts }) {
  const [due, later, bars] = [counts[0], counts[counts.length - 1], counts.slice(1, -1)];
  const highest = Math.max(2, ...bars);
  const step = 10 ** Math.floor(Math.log10(highest)) / (highest < 10 ? 1 : 10);
  const top = Math.ceil(highest / step / 2) * step * 2;
  const columns = bars.map((each, i) => {
    const [from, until] = [edges[i], edges[i + 1]];
    if (!each) return h("span", { key: i });
    const title = `${counted(each, "timer")} due from ${instant(from)} to ${instant(until)}`;
    const bar = h("span", { style: `height: ${(100 * each) / top}%` });
    return h("a", { key: i, title, href: link("timers", { topic, from, until }) }, bar);
  });
  const marks = [1, 2, 3, 4].map((quarter) => {
    const text = instant(edges[0] + (quarter * span.spanMs) / 4);
    return h("span", {}, span.spanMs > DAY ? text.slice(0, 10) : text.slice(11, 16));
  });
  const total = bars.reduce((sum, each) => sum + each);
  const alreadyDue = h(
    "a",
    { href: link("timers", { topic, until: edges[0] }) },
    `${count(due)} already due`,
  );
  return [
    h(
      "p",
      {},
      h("strong", {}, count(total)),
      ` in the next ${span.name}, and ${count(later)} later. `,
      due > 0 && alreadyDue,
    ),
    h(
      "div.chart",
      {},
      h(
        "div.scale",
        {},
        [top, top / 2, 0].map((value) => h("span", {}, count(value))),
      ),
      h("div.bars", {}, columns),
      h("div.axis", {}, h("span", {}, "now"), marks),
    ),
  ];
}

/**
 * @param {URLSearchParams} query
 * @param {any[]} topics Those that have timers.
 */
function chart(query, topics) {
  const chosen = Object.keys(SPANS).find((name) => name === query.get("span")) ?? "hour";
  const topic = query.get("topic") ?? "";
  const counts = live(
    `chart ${chosen} ${topic}`,
    async (ask) => {
      const edges = edgesOf(SPANS[chosen]);
      return { edges, ...(await ask(withQuery("counts", { topic, edges: edges.join() }))) };
    },
    SELDOM_MS,
  );
  const spans = Object.keys(SPANS).map((span) =>
    h(
      "a",
      { href: linkHere({ span }), "aria-current": span === chosen && "true" },
      span[0].toUpperCase() + span.slice(1),
    ),
  );
  const names = [...new Set(["", topic, ...topics.map(({ name }) => name)])].sort();
  const onchange = (/** @type {any} */ event) => go(linkHere({ topic: event.target.value }));
  const controls = [
    select(
      "Topic",
      "topic",
      names.map((name) => [name, name || "All topics"]),
      topic,
      { onchange },
    ),
    h("nav.segments", { "aria-label": "Span of the chart" }, spans),
  ];
  const onlyTopic = topic || (topics.length === 1 ? topics[0].name : undefined);
  return card(
    "Falling due",
    controls,
    loaded(counts, (data) => drawChart(SPANS[chosen], onlyTopic, data)),
  );
}

/** @param {any} verdict */
function figures(verdict) {
  const masters = verdict.nodes.filter((/** @type {any} */ node) => node.serving);
  /** @type {(name: string) => number} */
  const sum = (name) =>
    masters.reduce(
      (/** @type {number} */ all, /** @type {any} */ node) => all + (node[name] ?? 0),
      0,
    );
  const names = (/** @type {any[]} */ nodes) => new Set(nodes.map((node) => node.brokerName)).size;
  const isPartial = names(masters) < names(verdict.nodes);
  const rates = live("cluster/rates");
  const { perSecond, lateness } = (!rates.isOld && rates.data) || {};
  /** @type {(name: string) => string} */
  const rate = (name) => (perSecond ? `${count(perSecond[name])}/s` : "–");
  return tiles([
    {
      name: "Pending",
      value: verdict.pending,
      hint: isPartial
        ? "Incomplete: a master is missing"
        : sum("held")
          ? `${count(sum("held"))} held`
          : "timers",
      tone: isPartial && "warn",
    },
    {
      name: "Overdue",
      value: sum("overdue"),
      hint: "by over a second",
      tone: sum("overdue") > 0 && "bad",
    },
    { name: "Scheduled", value: rate("accepted"), hint: "timers" },
    { name: "Fired", value: rate("fired"), hint: "into their queues" },
    { name: "Consumed", value: rate("got"), hint: "messages" },
    {
      name: "Lateness",
      value: lateness?.count ? `< ${duration(lateness.p99Ms + 1)}` : "–",
      hint: "99th percentile",
    },
  ]);
}

function firstSteps() {
  const topic = `${location.origin}/v1/topics/orders`;
  /** @type {(title: string, text: import("../lib/dom.js").Content, command: string) => any} */
  const step = (title, text, command) =>
    h("li", {}, h("h3", {}, title), h("p", {}, text), h("pre", { tabindex: 0 }, command));
  return card(
    "Nothing is scheduled yet",
    undefined,
    h(
      "ol.steps",
      {},
      step(
        "Schedule a message",
        "Press “Schedule a timer” above, or use the HTTP API. A topic appears when it is first used.",
        `curl -X PUT ${topic}/timers/order-17 \\\n  --json '{"delay": "30s", "body": "Cancel if unpaid"}'`,
      ),
      step(
        "Receive it when it is due",
        ["A consumer group, here ", code("billing"), ", gets each message once it has fired."],
        `curl ${topic}/groups/billing/receive --json '{"wait": "30s"}'`,
      ),
      step(
        "Connect your application",
        "Any RocketMQ client works. Give it this broker as its name server.",
        `NAMESRV_ADDR=${health().data?.nodes[0].address ?? ""}`,
      ),
    ),
  );
}

/**
 * @param {URLSearchParams} query
 * @returns {import("../lib/widgets.js").Page}
 */
export function overview(query) {
  const entry = everyOne("topics");
  const topics = busiestFirst(entry.data?.items ?? []);
  const isNew = entry.data && !entry.isOld && !entry.data.missing && topics.length === 0;
  const all = h("a", { href: link("timers") }, "All topics");
  const body = isNew
    ? firstSteps()
    : [
        loaded(health(), figures),
        chart(
          query,
          topics.filter((topic) => topic.timers.pending),
        ),
        card(
          "Busiest topics",
          all,
          loaded(entry, () =>
            table(TOPIC_COLUMNS, topics.slice(0, TOPICS_SHOWN), (topic) => topic.name),
          ),
        ),
      ];
  return { title: "Overview", actions: scheduleButton(), body };
}
