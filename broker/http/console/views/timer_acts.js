// timer_acts.js: moving, firing, skipping and cancelling one timer.
//
// A timer with a key is named by its key, so an act finds it even after someone else has moved it.
import { exactKey, here, timerLink } from "../lib/address.js";
import { api, Failure, url, withQuery } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted, fullInstant, pickerTime, relative, sentence } from "../lib/format.js";
import { live, nowMs, rights } from "../lib/live.js";
import { dueTime, IN_AN_HOUR, segments, WHEN_CHOICES } from "../lib/when.js";
import { button, facts, loaded, note } from "../lib/widgets.js";

/** @typedef {{topic: string, key?: string, handle?: string}} Target */
/** @typedef {import("../lib/dialog.js").Question} Question */

/** @param {any} timer */
export function nameOf(timer) {
  return timer.key ?? timer.id ?? timer.handle;
}

/**
 * Empty unless it repeats.
 * @param {any} timer
 */
export function ruleOf({ every, cron, zone, times }) {
  const rule = every ? `Every ${every}` : cron ? `${cron} in ${zone ?? "UTC"}` : "";
  return rule && times ? `${rule}, ${counted(times, "run")} left` : rule;
}

/**
 * A browser drops these from a path, however they are escaped.
 * @param {string} key
 */
export function fitsPath(key) {
  return key !== "." && key !== "..";
}

/** @param {Target} timer */
export function pathOf(timer) {
  const { topic, handle = "" } = timer;
  const key = exactKey(timer);
  return key && fitsPath(key)
    ? url`topics/${topic}/timers/${key}`
    : url`topics/${topic}/handles/${handle}`;
}

/**
 * The timer with its body; undefined if it is not pending.
 * @param {import("../lib/live.js").Ask} get
 * @param {Target} target
 */
export async function findTimer(get, target, bodies = true) {
  const { topic, handle } = target;
  const key = exactKey(target);
  try {
    if (!key) return await get(pathOf({ topic, handle }));
    return (await get(withQuery(url`topics/${topic}/timers`, { key, bodies }))).timers[0];
  } catch (error) {
    if (error instanceof Failure && error.status === 404) return undefined;
    throw error;
  }
}

/**
 * Its data has the member `timer` while that is pending.
 * @param {Target} target
 */
export function liveTimer(target) {
  return live(timerLink(target), async (get) => ({ timer: await findTimer(get, target) }));
}

/**
 * @param {any} timer
 * @param {object | undefined} body Without one, it is cancelled.
 * @param {(answer: any) => string} describeOutcome
 * @returns {Question["act"]}
 */
function change(timer, body, describeOutcome) {
  const { topic, handle } = timer;
  return async () => {
    try {
      const answer = await api(pathOf(timer), { method: body ? "PATCH" : "DELETE", body });
      if (answer.handle && here().query.get("handle") === handle)
        history.replaceState(null, "", timerLink({ topic, handle: answer.handle }));
      return describeOutcome(answer);
    } catch (error) {
      if (!(error instanceof Failure) || error.word !== "not_pending") throw error;
      return { tone: "warn", text: `Nothing was changed. ${sentence(error.message)}` };
    }
  };
}

/**
 * The dialog shows the timer as it is now, and not as the list had it.
 * @param {string} verb
 * @param {any} listed
 * @param {(timer: any, values: Record<string, string>) => Question} describe
 * @param {Record<string, string>} [initial]
 */
function askAbout(verb, listed, describe, initial) {
  const summary = (/** @type {any} */ timer) =>
    facts([
      ["Topic", timer.topic],
      ["Due", `${fullInstant(timer.dueMs)}, ${relative(timer.dueMs - nowMs())}`],
      ["Repeats", ruleOf(timer)],
    ]);
  const question = (/** @type {Record<string, string>} */ values) => {
    const entry = liveTimer(listed);
    if (entry.data && !entry.data.timer) {
      const why = exactKey(listed)
        ? h("a", { href: timerLink(listed) }, "See what became of it.")
        : "It has fired, or was moved or cancelled.";
      return { body: note("warn", "This timer is no longer pending. ", why) };
    }
    const { body, act, ...rest } = describe(entry.data?.timer ?? listed, values);
    return {
      ...rest,
      body: [loaded(entry, ({ timer }) => summary(timer)), body],
      act: Boolean(entry.data) && act,
    };
  };
  ask(`${verb} ${nameOf(listed)}`, question, initial);
}

/** @param {any} listed */
function move(listed) {
  const question = (/** @type {any} */ timer, /** @type {Record<string, string>} */ values) => {
    const { fields, preview, request, isNow } = dueTime(values, listed.dueMs);
    const name = nameOf(timer);
    return {
      body: [
        segments("When", "when", WHEN_CHOICES, values.when),
        fields,
        preview,
        timer.every &&
          note(
            "warn",
            `All later runs shift too: they follow every ${timer.every} from the new time.`,
          ),
        timer.cron &&
          note(
            "plain",
            "This moves the next run. After it, the rule goes on from the new time, and runs before that time are left out.",
          ),
      ],
      verb: isNow ? "Deliver now" : "Move",
      isDangerous: isNow,
      act:
        request &&
        change(timer, request, ({ dueMs }) =>
          isNow ? `Made ${name} due now.` : `Moved ${name} to ${fullInstant(dueMs)}.`,
        ),
    };
  };
  askAbout("Move", listed, question, { ...IN_AN_HOUR, time: pickerTime(listed.dueMs) });
}

/** @param {any} listed */
function fire(listed) {
  askAbout("Fire", listed, (timer) => {
    const topic = live(url`topics/${timer.topic}`).data;
    const left = timer.times ? `, with ${counted(timer.times - 1, "run")} left` : "";
    const series =
      ruleOf(timer) &&
      (timer.times === 1
        ? " With this run, the repeat ends."
        : ` The repeat goes on at its planned times${left}.`);
    const name = nameOf(timer);
    return {
      body: topic?.paused
        ? note("warn", `It becomes due now, but is held until ${timer.topic} is resumed.${series}`)
        : note("warn", `The message is delivered now. That cannot be undone.${series}`),
      verb: "Fire now",
      act: change(timer, { fire: true }, () =>
        topic?.paused
          ? `Made ${name} due. It is held, because its topic is paused.`
          : `Fired ${name}.${series}`,
      ),
    };
  });
}

/** @param {any} listed */
export function skip(listed) {
  askAbout("Skip the next run of", listed, (timer) => {
    const after = timer.nextMs?.[1];
    return {
      body: note(
        "warn",
        `The run at ${fullInstant(timer.dueMs)} is left out. `,
        after ? `The next is then at ${fullInstant(after)}.` : "It has no later run.",
      ),
      verb: "Skip",
      act: change(
        timer,
        { skip: true },
        ({ dueMs }) => `Skipped a run of ${timer.key}. The next is at ${fullInstant(dueMs)}.`,
      ),
    };
  });
}

/** @param {any} listed */
function cancel(listed) {
  askAbout("Cancel", listed, (timer) => {
    const effect = ruleOf(timer)
      ? "The whole repeat ends: no later run is delivered."
      : "The message will never be delivered.";
    return {
      body: note("warn", `${effect} That cannot be undone.`),
      verb: "Cancel timer",
      isDangerous: true,
      act: change(timer, undefined, () => `Cancelled ${nameOf(timer)}. ${effect}`),
    };
  });
}

/** @param {any} timer */
export function timerButtons(timer) {
  const options = { may: rights({ topic: timer.topic }).send, of: nameOf(timer) };
  return [
    button("Move", () => move(timer), options),
    button("Fire now", () => fire(timer), options),
    button("Cancel", () => cancel(timer), { ...options, kind: "danger" }),
  ];
}
