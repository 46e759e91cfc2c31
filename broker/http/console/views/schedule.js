// schedule.js: scheduling a timer and changing a repeat's rule, with a preview of its times.
import { timerLink } from "../lib/address.js";
import { api, url } from "../lib/api.js";
import { ask, edited } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { fullInstant, HOUR, pickerTime, ZONE } from "../lib/format.js";
import { everyOne, live, nowMs, rights } from "../lib/live.js";
import { dueTime, IN_AN_HOUR, segments, timeField, WHEN_CHOICES } from "../lib/when.js";
import { button, field, loaded, note } from "../lib/widgets.js";
import { liveTimer, pathOf } from "./timer_acts.js";
import { busiestFirst } from "./topics.js";

const RULE_CHOICES = { every: "At an interval", cron: "By cron rule" };

/**
 * @param {string} id
 * @param {string[]} values
 */
function datalist(id, values) {
  return h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );
}

/**
 * `request` holds the members for the API, once the broker has found the rule good.
 * @param {Record<string, string>} values
 * @param {boolean} hasBounds Whether to ask for its first and last time.
 * @param {object} [kept] Members of the rule that the fields do not show.
 */
function repeatRule(values, hasBounds, kept = {}) {
  const isCron = values.when === "cron";
  const bound = (/** @type {string} */ name) =>
    values[name] ? new Date(values[name]).toISOString() : undefined;
  const text = (isCron ? values.cron : values.every)?.trim();
  const rule = {
    ...(isCron ? { cron: text, zone: values.zone.trim() || "UTC" } : { every: text }),
    times: Number(values.times) || undefined,
    start: bound("start"),
    until: bound("until"),
  };
  const preview = text
    ? live(`preview ${JSON.stringify(rule)}`, (post) => post("preview", { ...rule, ...kept }))
    : undefined;
  const fields = [
    isCron
      ? field("Cron rule", "cron", {
          key: "cron",
          value: values.cron,
          placeholder: "0 9 * * MON-FRI",
        })
      : field("Every", "every", {
          key: "every",
          value: values.every,
          placeholder: "15m, 2h or 1d",
        }),
    isCron && field("In the zone", "zone", { value: values.zone, list: "zones" }),
    field("Runs", "times", {
      type: "number",
      min: 1,
      value: values.times,
      placeholder: "No limit",
    }),
  ];
  const times = (/** @type {{nextMs: number[]}} */ { nextMs }) =>
    note(
      "info",
      "Its next runs:",
      h(
        "ol",
        {},
        nextMs.map((ms) => h("li", {}, fullInstant(ms))),
      ),
    );
  return {
    fields: [
      h("div.fields", {}, fields),
      hasBounds &&
        h(
          "div.fields",
          {},
          timeField("Not before", "start", values.start),
          timeField("Not after", "until", values.until),
        ),
      isCron && datalist("zones", Intl.supportedValuesOf("timeZone")),
    ],
    preview: preview ? loaded(preview, times) : note("plain", "Type a rule to see when it runs."),
    request: Boolean(preview?.data) && rule,
    isNow: false,
  };
}

/**
 * @param {string} topic
 * @param {object} body
 * @returns {Promise<import("../lib/dialog.js").Outcome>}
 */
async function send(topic, body) {
  const sent = await api(url`topics/${topic}/messages`, { method: "POST", body });
  if (!sent.handle) return `Sent the message to ${topic} at once.`;
  const href = timerLink({ topic, handle: sent.handle, ...body });
  return {
    tone: "good",
    text: [`Scheduled for ${fullInstant(sent.dueMs)}. `, h("a", { href }, "Show the timer")],
  };
}

/** @param {Record<string, string>} values */
function describeSchedule(values) {
  const [topic, key, tag] = [values.topic.trim(), values.key.trim(), values.tag.trim()];
  const isRepeat = Object.hasOwn(RULE_CHOICES, values.when);
  const { fields, preview, request, isNow } = isRepeat ? repeatRule(values, true) : dueTime(values);
  const topics = everyOne("topics").data?.items;
  const names = busiestFirst(topics ?? []).map(({ name }) => name);
  const existing = key && names.includes(topic) ? liveTimer({ topic, key }) : undefined;
  const replaced = existing?.data?.timer;
  const isChecked = Boolean(topics) && (!existing || Boolean(existing.data || existing.failure));
  const body = { ...request, key: key || undefined, tag: tag || undefined, body: values.body };
  return {
    body: [
      h(
        "div.fields",
        {},
        field("Topic", "topic", { value: values.topic, list: "topics", required: true }),
        field(isRepeat ? "Key" : "Key (optional)", "key", { required: isRepeat }),
        field("Tag (optional)", "tag"),
      ),
      datalist("topics", names),
      topics &&
        topic &&
        !names.includes(topic) &&
        note("plain", `There is no topic “${topic}” yet. This creates it.`),
      replaced &&
        note(
          "warn",
          `This replaces the pending timer with that key, which is due ${fullInstant(replaced.dueMs)}.`,
        ),
      field("Body", "body", { rows: 3 }),
      segments("When", "when", { ...WHEN_CHOICES, ...RULE_CHOICES }, values.when),
      h("div.stack", {}, fields, preview),
    ],
    verb: isNow ? "Deliver now" : replaced ? "Replace" : "Schedule",
    isDangerous: isNow || Boolean(replaced),
    act: isChecked && request && (() => send(topic, body)),
  };
}

export function scheduleButton(topic = "") {
  const open = () => {
    const time = pickerTime(nowMs() + HOUR - (nowMs() % HOUR));
    ask("Schedule a timer", describeSchedule, {
      ...IN_AN_HOUR,
      topic,
      key: "",
      tag: "",
      body: "",
      zone: ZONE,
      time,
    });
  };
  return button("Schedule a timer", open, {
    kind: "primary",
    may: !topic || rights({ topic }).send,
  });
}

/** @param {any} timer */
export function editRule(timer) {
  const { key, every = "", cron = "", zone = "UTC", times = "", start, until } = timer;
  const before = { when: cron ? "cron" : "every", every, cron, zone, times: String(times) };
  const question = (/** @type {Record<string, string>} */ values) => {
    const { fields, preview, request } = repeatRule(values, false, { start, until });
    const isSameRule =
      values.when === "cron"
        ? values.cron === cron && values.zone === zone
        : values.every === every;
    const runs = edited({ times: Number(values.times) }, values, before);
    const body = { ...(!isSameRule && request), times: undefined, ...runs };
    const act = async () => {
      const { dueMs } = await api(pathOf(timer), { method: "PATCH", body });
      return `Changed the rule of ${key}. Its next run is at ${fullInstant(dueMs)}.`;
    };
    const effect = isSameRule
      ? note("plain", "While the rule is the same, its runs keep their times.")
      : [
          preview,
          note(
            "warn",
            "The new rule is planned from now, and replaces all the runs that were planned.",
          ),
        ];
    return {
      body: [segments("Rule", "when", RULE_CHOICES, values.when), fields, effect],
      verb: "Change rule",
      act: request && (runs || !isSameRule) && act,
    };
  };
  ask(`Change the rule of ${key}`, question, before);
}
