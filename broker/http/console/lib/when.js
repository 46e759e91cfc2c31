// when.js: the fields with which a dialog asks for a due time, and their preview.
import { h } from "./dom.js";
import { DAY, fullInstant, HOUR, MINUTE, pickedMs, relative, SECOND, ZONE } from "./format.js";
import { nowMs } from "./live.js";
import { field, note, select } from "./widgets.js";

/** @type {Record<string, number>} */
const UNITS = { seconds: SECOND, minutes: MINUTE, hours: HOUR, days: DAY };
const AHEAD_MS_MAX = 3653 * DAY;

/** The values that such a dialog starts with. */
export const IN_AN_HOUR = { when: "delay", amount: "1", unit: "hours" };
export const WHEN_CHOICES = { delay: "After a delay", time: "At a time" };

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} choices
 * @param {string} chosen
 */
export function segments(label, name, choices, chosen) {
  const each = Object.entries(choices).map(([value, text]) =>
    h("label", {}, h("input", { type: "radio", name, value, checked: value === chosen }), text),
  );
  return h("div.segments", { role: "radiogroup", "aria-label": label }, each);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string | undefined} value
 */
export function timeField(label, name, value) {
  return field(label, name, {
    key: name,
    type: "datetime-local",
    step: 1,
    min: "1971-01-01T00:00", // a year that is typed as "27" is the year 0027
    max: "9000-01-01T00:00",
    value,
  });
}

/**
 * `request` holds the members for the API, once the fields name a time.
 * @param {Record<string, string>} values
 * @param {number} [shownMs] The time that the picker started with.
 */
export function dueTime(values, shownMs) {
  const isDelay = values.when === "delay";
  const delayMs = Math.round(parseFloat(values.amount) * UNITS[values.unit]);
  const now = nowMs();
  const dueMs = isDelay ? now + delayMs : pickedMs(values.time, shownMs);
  const isValid = dueMs >= 0 && dueMs - now <= AHEAD_MS_MAX;
  const isNow = isValid && dueMs <= now;

  const units = Object.keys(UNITS).map((unit) => /** @type {[string, string]} */ ([unit, unit]));
  const fields = isDelay
    ? [
        field("Delay from now", "amount", {
          type: "number",
          min: 0,
          step: "any",
          value: values.amount,
        }),
        select("Unit", "unit", units, values.unit),
      ]
    : timeField(`Date and time in ${ZONE}`, "time", values.time);
  const preview = !isValid
    ? note("plain", "Choose a time within the next ten years.")
    : isNow
      ? note(
          "warn",
          `${fullInstant(dueMs)} is not in the future, so the message is delivered at once.`,
        )
      : note("info", "Due ", h("strong", {}, fullInstant(dueMs)), `, ${relative(dueMs - now)}.`);
  return {
    fields: h("div.fields", {}, fields),
    preview,
    request: isValid && (isDelay ? { delayMs } : { dueMs: Math.max(dueMs, isNow ? now : 0) }),
    isNow,
  };
}
