// topic_controls.js: pausing a topic's timers, and setting their rate and expiry.
import { api, url } from "../lib/api.js";
import { ask, edited } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, counted, duration, SECOND } from "../lib/format.js";
import { live, rights } from "../lib/live.js";
import { button, field, note, pill } from "../lib/widgets.js";

/** @param {any} topic */
export function topicBadges(topic) {
  return [
    topic.paused && pill("warn", "Paused"),
    topic.rate > 0 && pill("info", `${count(topic.rate)}/s at most`),
    topic.expire && pill("plain", `Expires after ${topic.expire}`),
  ];
}

/**
 * @param {string} name
 * @param {object} body
 * @param {string} outcome
 */
function change(name, body, outcome) {
  return () => api(url`topics/${name}`, { method: "PATCH", body }).then(() => outcome);
}

/** @param {string} name */
function pause(name) {
  ask(`Pause the topic ${name}`, () => ({
    body: h(
      "p",
      {},
      "Timers that fall due are held until you resume it. They stay pending, so they can still be moved or cancelled. Messages with no delay are not held.",
    ),
    verb: "Pause",
    act: change(name, { paused: true }, `Paused ${name}. Its timers are held when they fall due.`),
  }));
}

/** @param {string} name */
function resume(name) {
  ask(`Resume the topic ${name}`, () => {
    const topic = live(url`topics/${name}`).data;
    const held = topic?.timers.held ?? 0;
    const pace = topic?.rate
      ? `at ${count(topic.rate)} a second, for about ${duration((SECOND * held) / topic.rate)}`
      : "at once";
    return {
      body: held
        ? note("warn", `${counted(held, "held timer")} will fire ${pace}. That cannot be undone.`)
        : h("p", {}, "No timer is held. From now on they fire when they are due."),
      verb: "Resume",
      act: Boolean(topic) && change(name, { paused: false }, `Resumed ${name}.`),
    };
  });
}

/** @param {any} topic */
function setPace({ name, rate, expire }) {
  const before = { rate: String(rate || ""), expire: expire ?? "" };
  const question = (/** @type {Record<string, string>} */ values) => {
    const members = { rate: Number(values.rate), expire: values.expire.trim() || "none" };
    const body = edited(members, values, before);
    return {
      body: [
        field(
          "Timers a second, at most",
          "rate",
          { type: "number", min: 0, max: 1000000, value: values.rate },
          "For the whole cluster. Leave it empty for no limit.",
        ),
        field(
          "Expire after",
          "expire",
          { value: values.expire, placeholder: "1h" },
          "A message that is later than this is not delivered. Leave it empty for no expiry.",
        ),
      ],
      verb: "Save",
      act: body && change(name, body, `Saved the rate and expiry of ${name}.`),
    };
  };
  ask(`Rate and expiry of ${name}`, question, before);
}

/** @param {any} topic */
export function topicButtons(topic) {
  const may = rights().admin;
  return [
    topic.paused
      ? button("Resume", () => resume(topic.name), { may })
      : button("Pause", () => pause(topic.name), { may }),
    button("Rate and expiry", () => setPace(topic), { may }),
  ];
}
