// format.js: numbers and times as text. Times are in the browser's zone.

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60000, 3600000, 86400000];

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function zoneOffsetMs(ms) {
  return -new Date(ms).getTimezoneOffset() * MINUTE;
}

/**
 * As a date picker takes it.
 * @param {number} ms Since 1970.
 */
export function pickerTime(ms) {
  return new Date(ms + zoneOffsetMs(ms)).toISOString().slice(0, 19);
}

/**
 * The reverse. When clocks go back, an hour comes twice, and a picker cannot say which is meant.
 * @param {string} text
 * @param {number} [shownMs] What the picker started with. Its offset from UTC is preferred.
 */
export function pickedMs(text, shownMs) {
  if (!shownMs) return Date.parse(text);
  const ms = Date.parse(`${text}Z`) - zoneOffsetMs(shownMs);
  return zoneOffsetMs(ms) === zoneOffsetMs(shownMs) ? ms : Date.parse(text);
}

/**
 * A time that comes twice has its offset from UTC.
 * @param {number} ms
 */
export function instant(ms) {
  const text = pickerTime(ms);
  const comesTwice = pickedMs(text, ms - DAY) !== pickedMs(text, ms + DAY);
  const hours = zoneOffsetMs(ms) / HOUR;
  return text.replace("T", " ") + (comesTwice ? ` UTC${hours < 0 ? "" : "+"}${hours}` : "");
}

/** @param {number} ms */
export function timeOfDay(ms) {
  return instant(ms).slice(11);
}

/**
 * With its day of the week and its zone.
 * @param {number} ms
 */
export function fullInstant(ms) {
  return `${new Date(ms).toLocaleDateString("en", { weekday: "short" })} ${instant(ms)} (${ZONE})`;
}

/**
 * In its two largest units.
 * @param {number} ms
 */
export function duration(ms) {
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  const units = Object.entries({ d: DAY, h: HOUR, min: MINUTE, s: SECOND });
  const first = units.findIndex(([, size]) => ms >= size);
  const step = units[first + 1]?.[1] ?? SECOND;
  let rest = Math.round(ms / step) * step;
  const parts = units.flatMap(([unit, size]) => {
    const number = Math.floor(rest / size);
    rest %= size;
    return number ? `${count(number)} ${unit}` : [];
  });
  return parts.join(" ");
}

/** @param {number} aheadMs */
export function relative(aheadMs) {
  if (Math.abs(aheadMs) < SECOND) return "now";
  return aheadMs > 0 ? `in ${duration(aheadMs)}` : `${duration(-aheadMs)} ago`;
}

/**
 * Makes a sentence of a message from the broker.
 * @param {string} text
 */
export function sentence(text) {
  return text
    .replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/\.?$/, ".");
}
