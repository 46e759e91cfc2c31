// dialog.js: asks before a change, shows that it is under way, and then says what has happened.
import { Failure } from "./api.js";
import { h, redraw } from "./dom.js";
import { sentence } from "./format.js";
import { refreshAll } from "./live.js";
import { icon, note, submitting, valuesOf } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {Record<string, string>} Values */
/** @typedef {string | {tone: import("./widgets.js").Tone, text: Content}} Outcome */
/**
 * @typedef {object} Question
 * @property {Content} body
 * @property {string} [verb] Without one, the dialog only shows something.
 * @property {boolean} [isDangerous]
 * @property {false | ((progress: (text: string) => void) => Promise<Outcome>)} [act] False while
 *   the answers do not allow it.
 */
/**
 * @typedef {object} Dialog
 * @property {number} id
 * @property {string} title
 * @property {(values: Values) => Question} describe
 * @property {Values} values
 * @property {Question} [confirmed] What the user has agreed to, while it is being done.
 * @property {string} [progress]
 * @property {Failure} [failure]
 */

/** @type {Dialog | undefined} */
let open;
/** @type {Exclude<Outcome, string> | undefined} */
let notice;
let dialogCount = 0;

/**
 * @param {string} title Names the act and its object.
 * @param {(values: Values) => Question} describe Is called for each redraw.
 * @param {Values} [values] What the fields start with.
 */
export function ask(title, describe, values = {}) {
  open = { id: ++dialogCount, title, describe, values };
  dismissNotice();
}

/**
 * The members of a request whose fields the user has edited, or false if there are none. Sending
 * the others would undo what has changed since the dialog opened.
 * @param {Record<string, unknown>} members Named like their fields.
 * @param {Values} values
 * @param {Values} before
 */
export function edited(members, values, before) {
  const kept = Object.entries(members).filter(([name]) => values[name] !== before[name]);
  return kept.length > 0 && Object.fromEntries(kept);
}

/** A change that is under way goes on, and its outcome is still shown. */
export function closeDialog() {
  document.querySelector("dialog")?.close(); // gives the focus back
  open = undefined;
  redraw();
}

export function dismissNotice() {
  notice = undefined;
  redraw();
}

/** @param {Failure} failure */
function explain(failure) {
  const doubt = " The change may or may not have been made. Check before you try again.";
  return sentence(failure.message) + (failure.isUnconfirmed ? doubt : "");
}

/**
 * @param {Dialog} dialog
 * @param {Question} question
 */
async function confirm(dialog, question) {
  if (!question.act || dialog.confirmed) return;
  Object.assign(dialog, { confirmed: question, failure: undefined, progress: "Working…" });
  redraw();
  try {
    const outcome = await question.act((text) => {
      dialog.progress = text;
      redraw();
    });
    notice = typeof outcome === "string" ? { tone: "good", text: outcome } : outcome;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    // Only after a plain refusal is it safe to offer the same button again.
    if (open === dialog && !error.isUnconfirmed) dialog.failure = error;
    else notice = { tone: "bad", text: `${dialog.title}: ${explain(error)}` };
  } finally {
    dialog.confirmed = undefined;
    if (open === dialog && !dialog.failure) closeDialog();
    refreshAll();
    redraw();
  }
}

export function dialogView() {
  const dialog = open;
  if (!dialog) return undefined;
  const latest = dialog.describe(dialog.values);
  const question = dialog.confirmed ?? latest;
  const isBusy = Boolean(dialog.confirmed);
  const buttons = h(
    "div.dialog-foot",
    {},
    h("span.progress", { role: "status" }, isBusy && dialog.progress),
    h(
      "button",
      { type: "button", disabled: isBusy, onclick: closeDialog },
      question.verb ? "Go back" : "Close",
    ),
    question.verb &&
      h(
        "button",
        {
          class: question.isDangerous ? "primary danger" : "primary",
          disabled: isBusy || !question.act,
        },
        question.verb,
      ),
  );
  const form = h(
    "form",
    {
      onsubmit: submitting(() => confirm(dialog, question)),
      oninput: (/** @type {any} */ event) => {
        dialog.values = { ...dialog.values, ...valuesOf(event.currentTarget) };
        dialog.failure = undefined;
        redraw();
      },
    },
    h("h2", { id: "dialog-title" }, dialog.title),
    h("fieldset.dialog-body", { disabled: isBusy }, question.body),
    h("div", { role: "alert" }, dialog.failure && note("bad", explain(dialog.failure))),
    buttons,
  );
  const attributes = {
    key: dialog.id,
    "aria-labelledby": "dialog-title",
    onshown: (/** @type {HTMLDialogElement} */ element) => element.showModal(),
    oncancel: (/** @type {Event} */ event) => isBusy && event.preventDefault(),
    onclose: () => open === dialog && closeDialog(),
  };
  return h("dialog", attributes, form);
}

export function noticeView() {
  const dismiss = h(
    "button.quiet",
    { "aria-label": "Dismiss", onclick: dismissNotice },
    icon("close"),
  );
  return h(
    "div.notice",
    { role: "status" },
    notice && note(notice.tone, h("div", {}, notice.text), dismiss),
  );
}
