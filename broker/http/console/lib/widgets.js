// widgets.js: the parts that pages are made of.
import { go, linkHere } from "./address.js";
import { h } from "./dom.js";
import { count, instant, relative, sentence, timeOfDay } from "./format.js";
import { nowMs } from "./live.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */
/**
 * @typedef {object} Page
 * @property {string} title
 * @property {[string, string][]} [parents] The name and address of each page above it.
 * @property {Content} [badges]
 * @property {Content} [actions]
 * @property {Content} body
 */

const BODY_CHARACTERS_MAX = 65536;

const ICONS = {
  overview: "M5 20v-8M12 20V4M19 20v-12",
  timers: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7.5V12l3 2",
  groups: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  callbacks: "M21 3L10 14M21 3l-7 18-4-7-7-4z",
  cluster: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M20 20l-4-4",
  good: "M5 12.5l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
};

/** @param {keyof ICONS} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": "true" },
    h("path", { d: ICONS[name] }),
  );
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{kind?: "primary" | "danger", may?: boolean, of?: string}} [options] `may` says whether the
 *   user has the right, and `of` names the object for a screen reader.
 */
export function button(label, onclick, options = {}) {
  const disabled = "may" in options && !options.may;
  const attributes = {
    type: "button",
    class: options.kind,
    onclick,
    disabled,
    title: disabled && "You do not have the right to do this",
    "aria-label": options.of && `${label}: ${options.of}`,
  };
  return h("button", attributes, label);
}

/**
 * @param {Tone} tone
 * @param {Content} text
 */
export function pill(tone, text) {
  return h("span.pill", { class: tone }, text);
}

/**
 * @param {Tone} tone
 * @param {Content[]} contents
 */
export function note(tone, ...contents) {
  return h("div.note", { class: tone }, contents);
}

/** @param {Content[]} contents */
export function faint(...contents) {
  return h("span.faint", {}, contents);
}

/**
 * @param {string} title
 * @param {Content} controls
 * @param {Content[]} contents
 */
export function card(title, controls, ...contents) {
  const head = h("div.card-head", {}, h("h2", {}, title), h("div.buttons", {}, controls));
  return h("section.card", {}, head, contents);
}

/**
 * @param {keyof ICONS} picture
 * @param {string} title
 * @param {Content[]} contents
 */
export function empty(picture, title, ...contents) {
  return h("div.empty", {}, icon(picture), h("p.lead", {}, title), h("p", {}, contents));
}

/**
 * Draws live data, or says why there is none. Marks data that is old or incomplete.
 * @param {import("./live.js").Live} entry
 * @param {(data: any) => Content} draw
 */
export function loaded(entry, draw) {
  const { data, failure } = entry;
  const why = failure ? sentence(failure.message) : "The broker is slow to answer.";
  if (!data && !entry.isOld) return h("div.loading", { "aria-busy": "true" }, "Loading…");
  if (!data)
    return h("div", {}, note("bad", why, failure?.isPassing !== false && " Trying again."));
  return h(
    "div",
    { class: entry.isOld && "old" },
    entry.isOld &&
      note("warn", h("strong", {}, `Old figures, as of ${timeOfDay(entry.atMs)}. `), why),
    data.missing && note("warn", `Incomplete: no answer from ${data.missing.join(", ")}.`),
    draw(data),
  );
}

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {(item: any) => Content} cell A number is formatted.
 * @property {"number" | "main" | "actions" | "choice"} [kind] The last two show no name.
 * @property {Content} [head] In place of the name.
 */

/**
 * On a narrow screen, each row becomes a block in which the cells are labelled.
 * @param {Column[]} columns
 * @param {any[]} items
 * @param {(item: any) => string} keyOf
 */
export function table(columns, items, keyOf) {
  const heads = columns.map(({ name, kind, head }) =>
    h("th", { class: kind, scope: "col" }, head ?? h("span", {}, name)),
  );
  const rows = items.map((item) => {
    const cells = columns.map(({ name, kind, cell }) => {
      const value = cell(item);
      const attributes = { class: value === 0 ? `${kind} faint` : kind, "data-label": name };
      return h("td", attributes, typeof value === "number" ? count(value) : value);
    });
    return h("tr", { key: keyOf(item) }, cells);
  });
  return h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, rows));
}

/** @param {{name: string, value: string | number, hint?: string, tone?: Tone | false}[]} figures */
export function tiles(figures) {
  const each = figures.map(({ name, value, hint, tone }) =>
    h(
      "div",
      { class: tone },
      h("dt", {}, name),
      h("dd", {}, typeof value === "number" ? count(value) : value),
      hint && h("dd.faint", {}, hint),
    ),
  );
  return h("dl.tiles", {}, each);
}

/** @param {[string, Content][]} pairs One without a value is left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    {},
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {number} ms */
export function time(ms) {
  const exact = new Date(ms).toISOString();
  const shown = h("time", { datetime: exact, title: exact }, instant(ms));
  return h("span.time", {}, shown, " ", faint(relative(ms - nowMs())));
}

/** @param {Content} text */
export function code(text) {
  return h("code", {}, text);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, any>} [attributes]
 * @param {string} [hint]
 */
export function field(label, name, attributes = {}, hint = undefined) {
  const plain = { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const input = h(attributes.rows ? "textarea" : "input", { ...plain, ...attributes });
  return h("label.field", {}, h("span", {}, label), input, hint && h("small", {}, hint));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} options Each a value and its text.
 * @param {string} chosen
 * @param {Record<string, any>} [attributes]
 */
export function select(label, name, options, chosen, attributes = {}) {
  const each = options.map(([value, text]) =>
    h("option", { key: `${value} ${value === chosen}`, value, selected: value === chosen }, text),
  );
  return h("label.field", {}, h("span", {}, label), h("select", { name, ...attributes }, each));
}

/**
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export function valuesOf(form) {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/**
 * @param {(values: Record<string, string>) => unknown} act
 * @returns {(event: SubmitEvent) => void}
 */
export function submitting(act) {
  return (event) => {
    event.preventDefault();
    act(valuesOf(/** @type {HTMLFormElement} */ (event.target)));
  };
}

/**
 * A form that puts its fields into the address.
 * @param {Content} fields
 * @param {(values: Record<string, string>) => Record<string, unknown>} [convert]
 * @param {Content} [more]
 */
export function filters(fields, convert = (values) => values, more = undefined) {
  const onsubmit = submitting((values) => go(linkHere(convert(values))));
  return h(
    "form.filters",
    { onsubmit },
    fields,
    h("div.buttons", {}, h("button", {}, "Filter"), more),
  );
}

/**
 * Shows JSON indented. Only white space is added, so that long numbers keep their digits.
 * @param {string} text
 */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\[\]|\{\}|[[\]{},:]|\s+/g, (token) => {
    if (token === "[" || token === "{") return (depth++, token + line());
    if (token === "]" || token === "}") return (depth--, line() + token);
    return token === "," ? `,${line()}` : token === ":" ? ": " : token.trim();
  });
}

/** @param {any} message With its body. */
export function messageView(message) {
  const body = message.body ?? message.bodyBase64 ?? "";
  const isCut = body.length > BODY_CHARACTERS_MAX;
  const properties = Object.entries(message.properties);
  return [
    facts([
      ["Id", message.id && code(message.id)],
      ["Tag", message.tag],
      ...properties.map(([name, value]) => /** @type {[string, Content]} */ ([name, code(value)])),
    ]),
    h(
      "p.caption",
      {},
      body ? "Body" : "The body is empty.",
      message.bodyBase64 && ", in Base64",
      isCut && `, the first ${count(BODY_CHARACTERS_MAX)} characters`,
    ),
    body && h("pre", { tabindex: 0 }, isCut ? body.slice(0, BODY_CHARACTERS_MAX) : indented(body)),
  ];
}
