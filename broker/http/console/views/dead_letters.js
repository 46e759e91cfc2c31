// dead_letters.js: a consumer group's dead letters, to search, select, resend and discard.
import { linkHere, timerLink } from "../lib/address.js";
import { api, Failure, url } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h, redraw } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { rights } from "../lib/live.js";
import { cursorPager, livePage } from "../lib/paging.js";
import {
  button,
  card,
  empty,
  facts,
  field,
  filters,
  loaded,
  messageView,
  note,
  table,
  time,
} from "../lib/widgets.js";

const NAMES_SHOWN = 5;

/** @type {Set<string>} The places of the letters that are selected on this page. */
const selection = new Set();
addEventListener("hashchange", () => selection.clear());

/** @param {any} letter */
function placeOf({ queue, offset }) {
  return `${queue}-${offset}`;
}

/** @param {any} letter */
function nameOf(letter) {
  return letter.key ?? letter.id ?? placeOf(letter);
}

const ACTS = {
  Resend: { done: "Resent", effect: "Only this group gets them again, each once." },
  Discard: { done: "Discarded", effect: "The group will never get them. That cannot be undone." },
};

/**
 * @param {keyof ACTS} verb
 * @param {string} group
 * @param {{which: string, choices: object[], expected?: number}} letters Each choice is a request.
 */
function clear(verb, group, { which, choices, expected }) {
  const { done, effect } = ACTS[verb];
  const path = url`groups/${group}/dead-letters/${verb.toLowerCase()}`;
  /** @type {import("../lib/dialog.js").Question["act"]} */
  const act = async (progress) => {
    let total = 0;
    try {
      for (const body of choices) {
        for (let isDone = false; !isDone;) {
          const answer = await api(path, { method: "POST", body });
          total += answer.count;
          isDone = answer.done;
          progress(`${done} ${count(total)} so far…`);
        }
      }
    } catch (error) {
      if (error instanceof Failure && total)
        error.message = `${done} ${count(total)}, but then: ${error.message}`;
      throw error;
    }
    selection.clear();
    const gone = "had already been resent or discarded";
    if (total === 0)
      return { tone: "warn", text: `Nothing was ${done.toLowerCase()}: the letters ${gone}.` };
    const text = `${done} ${counted(total, "dead letter")} of ${group}.`;
    return total < (expected ?? 0) ? { tone: "warn", text: `${text} The rest ${gone}.` } : text;
  };
  ask(`${verb} dead letters of ${group}`, () => ({
    body: [h("p", {}, which), note(verb === "Discard" ? "warn" : "plain", effect)],
    verb,
    isDangerous: verb === "Discard",
    act,
  }));
}

/** @param {any[]} letters */
function chosen(letters) {
  const queues = [...new Set(letters.map((letter) => letter.queue))];
  const names =
    letters.slice(0, NAMES_SHOWN).map(nameOf).join(", ") +
    (letters.length > NAMES_SHOWN ? ", and more" : "");
  return {
    which: `${counted(letters.length, "letter")}: ${names}.`,
    choices: queues.map((queue) => ({
      queue,
      offsets: letters.filter((each) => each.queue === queue).map((each) => each.offset),
    })),
    expected: letters.length,
  };
}

/** @param {any} letter */
function show(letter) {
  const history = letter.key && h("a", { href: timerLink(letter) }, "Show what became of this key");
  const about = () =>
    facts([
      ["Topic", letter.topic],
      ["Died", time(letter.diedMs)],
      ["Attempts", letter.attempts],
      ["Reason", letter.reason],
      ["History", history],
    ]);
  ask(`Dead letter ${nameOf(letter)}`, () => ({
    body: h("div", {}, about(), messageView(letter)),
  }));
}

/**
 * @param {string} label
 * @param {any[]} letters
 */
function checkbox(label, letters) {
  const checked = letters.every((letter) => selection.has(placeOf(letter)));
  const onchange = () => {
    for (const letter of letters) selection[checked ? "delete" : "add"](placeOf(letter));
    redraw();
  };
  return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
}

/** @param {any[]} letters */
function letterTable(letters) {
  /** @type {import("../lib/widgets.js").Column[]} */
  const columns = [
    {
      name: "Selected",
      kind: "choice",
      head: checkbox("Select all on this page", letters),
      cell: (letter) => checkbox(`Select ${nameOf(letter)}`, [letter]),
    },
    {
      name: "Key or id",
      kind: "main",
      cell: (letter) =>
        h("button.key", { type: "button", onclick: () => show(letter) }, nameOf(letter)),
    },
    { name: "Topic", cell: (letter) => letter.topic },
    { name: "Reason", cell: (letter) => letter.reason },
    { name: "Attempts", kind: "number", cell: (letter) => letter.attempts },
    { name: "Died", cell: (letter) => time(letter.diedMs) },
  ];
  return table(columns, letters, placeOf);
}

/**
 * @param {any} group
 * @param {string} key Only letters with this key, unless it is empty.
 */
export function deadLetters({ name, deadLetters: total }, key) {
  const entry = livePage(url`groups/${name}/dead-letters`, { key }, "letters");
  /** @type {any[]} */
  const letters = entry.data?.items ?? [];
  const selected = letters.filter((letter) => selection.has(placeOf(letter)));
  const all = key
    ? { which: `Every dead letter with the key “${key}”.`, choices: [{ key }] }
    : { which: `All ${counted(total, "dead letter")}, and any that die meanwhile.`, choices: [{}] };
  const [scope, choice] = selected.length
    ? [`${selected.length} selected`, chosen(selected)]
    : [key ? "matching" : "all", all];
  const may = rights({ group: name }).clear;
  const controls = letters.length > 0 && [
    button(`Resend ${scope}`, () => clear("Resend", name, choice), { may }),
    button(`Discard ${scope}`, () => clear("Discard", name, choice), { may, kind: "danger" }),
  ];
  const search = filters(
    field("Key", "letter", { value: key }),
    ({ letter }) => ({ letter: letter.trim() }),
    key && h("a.button", { href: linkHere({ letter: "" }) }, "Clear"),
  );
  const list = loaded(entry, ({ cursor }) => [
    letters.length
      ? letterTable(letters)
      : cursor || (total && !key)
        ? empty("groups", "No dead letters on this page")
        : key
          ? empty("search", `No dead letter has the key “${key}”`)
          : empty(
              "good",
              "No dead letters",
              "A message comes here once it has used up its retries.",
            ),
    cursorPager("dead letter", key || !total ? undefined : total, cursor),
  ]);
  return card("Dead letters", controls, Boolean(total || key) && search, list);
}
