// callbacks.js: the URLs that the broker posts messages to, and how their posts fare.
import { link } from "../lib/address.js";
import { api, Failure, url } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { everyOne, live, nowMs, rights } from "../lib/live.js";
import {
  button,
  card,
  code,
  empty,
  facts,
  field,
  loaded,
  note,
  pill,
  select,
  time,
} from "../lib/widgets.js";

/** @type {Record<string, import("../lib/widgets.js").Tone>} */
const TONES = { running: "good", paused: "warn", waiting: "info", failing: "bad", blocked: "bad" };

/**
 * @param {string} name
 * @param {string} method
 * @param {object} [body]
 */
function request(name, method, body) {
  return api(url`callbacks/${name}`, { method, body });
}

/** @param {any[]} existing */
function add(existing) {
  const question = (/** @type {Record<string, string>} */ values) => {
    const name = values.name.trim();
    const isTaken = existing.some((callback) => callback.name === name);
    /** @type {import("../lib/dialog.js").Question["act"]} */
    const act = async () => {
      const { secret } = await request(name, "PUT", {
        topic: values.topic.trim(),
        url: values.url.trim(),
        from: values.from,
      });
      if (!secret)
        throw new Failure(`${name} existed already, and its settings have been replaced`, 409);
      return {
        tone: "good",
        text: [
          `Added ${name}. Copy its signing secret now, since it is never shown again: `,
          code(secret),
        ],
      };
    };
    return {
      body: [
        h(
          "div.fields",
          {},
          field("Name", "name", { required: true }),
          field("Topic", "topic", { required: true }),
        ),
        isTaken && note("bad", `There is a callback ${name} already.`),
        field(
          "URL",
          "url",
          { type: "url", required: true },
          "Its host must be in the broker's setting callback-hosts.",
        ),
        select(
          "Start with",
          "from",
          [
            ["now", "Messages that fire from now on"],
            ["beginning", "The oldest message that the topic holds"],
          ],
          "now",
        ),
      ],
      verb: "Add",
      act: !isTaken && act,
    };
  };
  ask("Add a callback", question, { name: "" });
}

/** @param {any} callback */
function edit(callback) {
  const { name } = callback;
  const question = (/** @type {Record<string, string>} */ values) => {
    /** @type {(label: string, member: string, type?: string) => import("../lib/dom.js").Content} */
    const input = (label, member, type) =>
      field(label, member, { type, value: String(callback[member] ?? ""), required: true });
    const body = Object.fromEntries(
      Object.entries(values)
        .filter(([member, value]) => value !== String(callback[member]))
        .map(([member, value]) => [
          member,
          typeof callback[member] === "number" ? Number(value) : value.trim(),
        ]),
    );
    return {
      body: [
        input("URL", "url", "url"),
        h(
          "div.fields",
          {},
          input("Posts a second; 0 for no limit", "rate", "number"),
          input("Posts at once", "concurrency", "number"),
        ),
        h(
          "div.fields",
          {},
          input("Time-out", "timeout"),
          input("Retries", "retries", "number"),
          input("Back-off", "backOff"),
        ),
      ],
      verb: "Save",
      act:
        Object.keys(body).length > 0 &&
        (() => request(name, "PATCH", body).then(() => `Saved the settings of ${name}.`)),
    };
  };
  ask(`Settings of the callback ${name}`, question);
}

/** @param {any} callback */
function pauseOrResume({ name, host, paused }) {
  const verb = paused ? "Resume" : "Pause";
  const effect = paused
    ? `The messages that have waited are posted to ${host}.`
    : `Nothing is posted to ${host} until you resume it. Messages wait.`;
  ask(`${verb} the callback ${name}`, () => ({
    body: h("p", {}, effect),
    verb,
    act: () => request(name, "PATCH", { paused: !paused }).then(() => `${verb}d ${name}.`),
  }));
}

/** @param {any} callback */
function remove({ name, host }) {
  ask(`Delete the callback ${name}`, () => ({
    body: note(
      "warn",
      `Nothing more is posted to ${host}. Its secret and its consumer group are deleted too. That cannot be undone.`,
    ),
    verb: "Delete",
    isDangerous: true,
    act: () => request(name, "DELETE").then(() => `Deleted ${name}.`),
  }));
}

/** @param {any} callback */
function callbackCard(callback) {
  const { name, topic, state, lastFailure, failuresInARow } = callback;
  const group = everyOne("groups").data?.items.find(
    (/** @type {any} */ each) => each.name === name,
  );
  const options = { may: rights().admin, of: name };
  const controls = callback.source === "request" && [
    button(callback.paused ? "Resume" : "Pause", () => pauseOrResume(callback), options),
    button("Change", () => edit(callback), options),
    button("Delete", () => remove(callback), { ...options, kind: "danger" }),
  ];
  const backlog =
    group &&
    `${count(group.lag)} waiting, ${count(group.retrying ?? 0)} retrying, ${counted(group.deadLetters, "dead letter")}`;
  const view = card(
    name,
    controls,
    lastFailure &&
      note(
        failuresInARow ? "bad" : "plain",
        h("strong", {}, "Last failure: "),
        lastFailure.reason,
        h("div", {}, time(lastFailure.atMs)),
      ),
    facts([
      [
        "State",
        [
          pill(TONES[state] ?? "plain", state[0].toUpperCase() + state.slice(1)),
          failuresInARow > 0 && ` ${counted(failuresInARow, "failure")} in a row`,
        ],
      ],
      ["Next post", callback.resumesMs > nowMs() && time(callback.resumesMs)],
      ["Topic", h("a", { href: link("timers", { topic }) }, topic)],
      ["Posts to", code(callback.url ?? callback.host)],
      [
        "Posts",
        `${count(callback.taken)} taken, ${count(callback.refused)} refused, ${count(callback.unanswered)} unanswered`,
      ],
      ["Messages", backlog && h("a", { href: link("groups", { group: name }) }, backlog)],
      ["Rate", callback.rate > 0 && `${count(callback.rate)} a second at most`],
      ["Set in", callback.source === "file" && "The callbacks file"],
    ]),
  );
  return h("div", { key: name }, view);
}

/** @returns {import("../lib/widgets.js").Page} */
export function callbacks() {
  const entry = live("callbacks");
  const none = empty(
    "callbacks",
    "No callbacks yet",
    "A callback posts a topic's messages to a URL when they are due, so that you need no consumer.",
  );
  return {
    title: "Callbacks",
    actions:
      entry.data &&
      button("Add a callback", () => add(entry.data.callbacks), {
        kind: "primary",
        may: rights().admin,
      }),
    body: loaded(entry, ({ callbacks: all }) =>
      all.length ? h("div.columns", {}, all.map(callbackCard)) : h("div.card", {}, none),
    ),
  };
}
