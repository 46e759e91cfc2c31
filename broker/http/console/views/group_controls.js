// group_controls.js: pausing a consumer group, setting its retries, and replaying to it.
import { api, url } from "../lib/api.js";
import { ask, edited } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { duration, fullInstant, HOUR, pickerTime, ZONE } from "../lib/format.js";
import { nowMs, rights } from "../lib/live.js";
import { segments, timeField } from "../lib/when.js";
import { button, field, note, select } from "../lib/widgets.js";

/**
 * @param {string} name
 * @param {object} body
 * @param {string} outcome
 */
function change(name, body, outcome) {
  return () => api(url`groups/${name}`, { method: "PATCH", body }).then(() => outcome);
}

/** @param {any} group */
function pauseOrResume({ name, paused }) {
  const verb = paused ? "Resume" : "Pause";
  const effect = paused
    ? "Its consumers get messages again, starting with those that have waited."
    : "Its consumers get nothing until you resume it. Messages wait for it, and other groups go on.";
  ask(`${verb} the group ${name}`, () => ({
    body: h("p", {}, effect),
    verb,
    act: change(name, { paused: !paused }, `${verb}d ${name}.`),
  }));
}

/** @param {any} group */
function replay({ name, queues = [] }) {
  /** @type {string[]} */
  const topics = ["", ...new Set(queues.map((/** @type {any} */ queue) => queue.topic))].filter(
    (topic) => !topic.startsWith("%"),
  );
  const question = (/** @type {Record<string, string>} */ { from, time, topic }) => {
    const fromMs = Date.parse(time);
    const isValid = from !== "time" || fromMs >= 0;
    const place = from !== "time" ? `the ${from}` : isValid && fullInstant(fromMs);
    const effect = {
      time: `${name} gets all messages from ${place} on, even if it has had them. It skips any before then that it has not had.`,
      beginning: `${name} gets every message that is still kept, even if it has had it.`,
      end: `${name} skips every message that is waiting for it.`,
    }[from];
    const body = {
      ...(from === "time" ? { replayFromMs: fromMs } : { replayFrom: from }),
      topic: topic || undefined,
    };
    return {
      body: [
        select(
          "Topic",
          "topic",
          topics.map((each) => [each, each || "All its topics"]),
          "",
        ),
        segments(
          "From",
          "from",
          { time: "From a time", beginning: "From the beginning", end: "Skip to the end" },
          from,
        ),
        from === "time" && timeField(`Date and time in ${ZONE}`, "time", time),
        isValid && note("warn", effect),
      ],
      verb: from === "end" ? "Skip" : "Replay",
      isDangerous: true,
      act:
        isValid && change(name, body, `${name} now reads ${topic || "its topics"} from ${place}.`),
    };
  };
  ask(`Replay to the group ${name}`, question, {
    from: "time",
    time: pickerTime(nowMs() - HOUR),
    topic: "",
  });
}

/** @param {any} group */
function editSettings({ name, retries, backoffMs, backoffMaxMs }) {
  const typed = (/** @type {number} */ ms) =>
    ms ? duration(ms).replace("min", "m").replace(/[ ,]/g, "") : "";
  const before = {
    retries: String(retries ?? ""),
    backoff: typed(backoffMs),
    backoffMax: typed(backoffMaxMs),
  };
  const question = (/** @type {Record<string, string>} */ values) => {
    const members = {
      retries: Number(values.retries),
      backoff: values.backoff.trim() || "0s",
      backoffMax: values.backoffMax.trim() || "2h",
    };
    const body = edited(members, values, before);
    return {
      body: [
        field(
          "Retries",
          "retries",
          { type: "number", min: 0, required: true, value: values.retries },
          "After so many, a message that fails becomes a dead letter.",
        ),
        field(
          "Back-off",
          "backoff",
          { value: values.backoff, placeholder: "10s" },
          "The wait before the first retry, which then doubles. Leave it empty for the delay levels.",
        ),
        field("Longest back-off", "backoffMax", { value: values.backoffMax, placeholder: "2h" }),
      ],
      verb: "Save",
      act: body && change(name, body, `Saved the settings of ${name}.`),
    };
  };
  ask(`Settings of the group ${name}`, question, before);
}

/** @param {any} group */
export function groupButtons(group) {
  const may = rights().admin;
  return [
    button(group.paused ? "Resume" : "Pause", () => pauseOrResume(group), { may }),
    button("Replay", () => replay(group), { may }),
  ];
}

/** @param {any} group */
export function settingsButton(group) {
  return button("Change", () => editSettings(group), { may: rights().admin, of: "settings" });
}
