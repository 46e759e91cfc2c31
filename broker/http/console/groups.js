// groups.js: consumer groups with their lag, and one group's queues and dead letters.
import { api, button, card, count, dialog, instant, listAll, make } from "./kit.js";
import { showMessage, table, update, url } from "./kit.js";

const GROUPS_SHOWN = 200;
const PAGE = 50;

/** @returns {import("./kit.js").View} */
function allGroups() {
  const list = make("div");
  async function refresh() {
    const all = await listAll("groups");
    all.sort((a, b) => b.lag + b.deadLetters - a.lag - a.deadLetters);
    const rows = all.slice(0, GROUPS_SHOWN).map((group) => [
      make("a", { href: url`#groups?group=${group.name}` }, group.name),
      group.online,
      group.lag,
      group.unacknowledged,
      group.retrying,
      group.deadLetters,
    ]);
    const heads = ["Group", "Online", "Lag", "Unacknowledged", "Retrying", "Dead letters"];
    const rest = all.length > rows.length ? `And ${count(all.length - rows.length)} more.` : "";
    update(list, table(heads, rows, "No groups yet."), make("p", { className: "faint" }, rest));
  }
  return { parts: [card("Consumer groups", [], list)], refresh };
}

/**
 * @param {string} name
 * @returns {import("./kit.js").View}
 */
function oneGroup(name) {
  const path = url`groups/${name}`;
  const [queues, letters] = [make("div"), make("div")];
  let isEmpty = true;
  const only = (/** @type {any} */ letter) => ({ queue: letter.queue, offsets: [letter.offset] });

  /** @param {string} from */
  async function loadLetters(from = "") {
    const page = await api(`${path}/dead-letters?limit=${PAGE}${from}`);
    const rows = page.letters.map((/** @type {any} */ letter) => [
      instant(letter.diedMs),
      letter.topic,
      letter.key ?? letter.id,
      letter.attempts,
      letter.reason ?? "",
      make(
        "span",
        {},
        button("Body", () => showMessage(letter)),
        button("Resend up to here", () =>
          clear("Resend", "all up to this one", { queue: letter.queue, untilOffset: letter.offset + 1 }),
        ),
        button("Resend this", () => clear("Resend", "this one", only(letter))),
        button("Discard this", () => clear("Discard", "this one", only(letter))),
      ),
    ]);
    const next = button("Next page", () => loadLetters(`&cursor=${page.cursor}`));
    isEmpty = rows.length === 0;
    letters.replaceChildren(
      table(["Died", "Topic", "Key or id", "Attempts", "Reason", ""], rows, "None."),
      page.cursor ? make("p", {}, next) : "",
    );
  }

  /**
   * @param {"Resend" | "Discard"} verb
   * @param {string} which
   * @param {object} choice
   */
  async function clear(verb, which, choice) {
    const about = `${verb} ${which} of the dead letters of ${name}?`;
    await dialog(`${verb} dead letters`, [make("p", {}, about)], verb, async () => {
      for (let done = false; !done; )
        ({ done } = await api(`${path}/dead-letters/${verb.toLowerCase()}`, "POST", choice));
    });
    await loadLetters();
  }

  async function refresh() {
    const group = await api(path);
    const rows = group.queues.map((/** @type {any} */ q) => [q.topic, q.queue, q.offset, q.lag]);
    update(queues, table(["Topic", "Queue", "Offset", "Lag"], rows, "It has read nothing yet."));
    if (isEmpty) await loadLetters();
  }

  const controls = [
    button("Resend all", () => clear("Resend", "all", {})),
    button("Discard all", () => clear("Discard", "all", {})),
  ];
  return { parts: [card(name, [], queues), card("Dead letters", controls, letters)], refresh };
}

/** @param {URLSearchParams} query */
export function groups(query) {
  const name = query.get("group");
  return name ? oneGroup(name) : allGroups();
}
