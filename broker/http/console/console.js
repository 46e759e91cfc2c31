// console.js: the frame around every page, with the cluster's health and the user.
import { go, here, link } from "./lib/address.js";
import { session, signOut } from "./lib/api.js";
import { closeDialog, dialogView, dismissNotice, noticeView } from "./lib/dialog.js";
import { h, mount, redraw } from "./lib/dom.js";
import { SECOND, sentence, timeOfDay, ZONE } from "./lib/format.js";
import { dropUnwanted, health, oldestMs, refreshAll, rights } from "./lib/live.js";
import { button, icon, note, pill, submitting } from "./lib/widgets.js";
import { callbacks } from "./views/callbacks.js";
import { cluster } from "./views/cluster.js";
import { groups } from "./views/groups.js";
import { overview } from "./views/overview.js";
import { signInView } from "./views/sign_in.js";
import { timers } from "./views/topics.js";

const PAGES = { overview, timers, groups, callbacks, cluster };
const PROBLEMS_SHOWN = 4;

/** @type {Record<string, [import("./lib/widgets.js").Tone, string]>} */
const VERDICTS = {
  OK: ["good", "Healthy"],
  WARNING: ["warn", "Warning"],
  CRITICAL: ["bad", "Critical"],
};

/** @param {string} current */
function sidebar(current) {
  const names = /** @type {(keyof PAGES)[]} */ (Object.keys(PAGES));
  const links = names.map((name) =>
    h(
      "a",
      { href: link(name), "aria-current": name === current && "page" },
      icon(name),
      name[0].toUpperCase() + name.slice(1),
    ),
  );
  const { data } = health();
  const node = data?.nodes.find((/** @type {any} */ each) => each.node === data.node);
  return h(
    "aside.sidebar",
    {},
    h(
      "a.brand",
      { href: link("overview") },
      h("img", { src: "console/icon.svg", alt: "" }),
      "DueMQ",
    ),
    h("nav", { "aria-label": "Pages" }, links),
    node &&
      h(
        "p.node",
        {},
        h("strong", {}, node.cluster),
        `Through ${node.address}, a ${node.role} of ${node.brokerName}`,
      ),
  );
}

/** The verdict in a word, and what is behind it unless all is well. */
function verdict() {
  const entry = health();
  if (entry.isOld) {
    const why = sentence(entry.failure?.message ?? "the broker is slow to answer");
    const details = note(
      "bad",
      h("strong", {}, why),
      " The cluster's health is unknown. Trying again.",
    );
    return { badge: pill("bad", "Unknown"), details };
  }
  if (!entry.data) return { badge: pill("plain", "Checking") };
  const [tone, word] = VERDICTS[entry.data.health];
  /** @type {string[]} */
  const problems = entry.data.problems;
  const shown = here().page === "cluster" ? problems : problems.slice(0, PROBLEMS_SHOWN);
  const rest = problems.length - shown.length;
  const list = h(
    "ul",
    {},
    shown.map((problem) => h("li", {}, problem)),
    rest > 0 && h("li", {}, h("a", { href: link("cluster") }, `and ${rest} more`)),
  );
  return {
    badge: pill(tone, word),
    details: problems.length > 0 && note(tone, h("strong", {}, word), list),
  };
}

/** @param {import("./lib/dom.js").Content} badge */
function topBar(badge) {
  const { user } = rights();
  const { query } = here();
  const onsubmit = submitting(({ find }) =>
    go(link("timers", { topic: query.get("topic"), key: find })),
  );
  const label = "Find a timer by its key";
  const attributes = {
    name: "find",
    type: "search",
    required: true,
    placeholder: "Find a key",
    "aria-label": label,
  };
  return h(
    "header.top",
    {},
    h(
      "form",
      { role: "search", onsubmit },
      icon("search"),
      h("input", { ...attributes, autocapitalize: "off" }),
    ),
    h("a.verdict", { href: link("cluster"), title: "The verdict of duectl health" }, badge),
    user && h("span.user", {}, h("span", {}, user), button("Sign out", signOut)),
  );
}

/** @param {import("./lib/widgets.js").Page} page */
function heading({ title, parents = [], badges, actions }) {
  const updatedMs = oldestMs();
  const trail = parents.map(([name, href]) => [h("a", { href }, name), h("span", {}, " / ")]);
  return h(
    "div.heading",
    {},
    h(
      "div",
      {},
      parents.length > 0 && h("nav.trail", { "aria-label": "Pages above" }, trail),
      h("div.title", {}, h("h1", { tabindex: -1 }, title), badges),
      h("p.faint", {}, updatedMs && `As of ${timeOfDay(updatedMs)} · `, `Times are in ${ZONE}`),
    ),
    h("div.buttons", {}, actions),
  );
}

function frame() {
  const { page: wanted, query } = here();
  const name = Object.hasOwn(PAGES, wanted) ? /** @type {keyof PAGES} */ (wanted) : "overview";
  const { badge, details } = verdict();
  const page = PAGES[name](query);
  document.title = `${page.title} · DueMQ`;
  const alerts = h("div.health", { role: "alert" }, details);
  const content = h("div.page", { key: `${name} ${page.title}` }, heading(page), page.body);
  return [
    h("div.frame", {}, sidebar(name), topBar(badge), h("main", {}, alerts, content, noticeView())),
    dialogView(),
  ];
}

mount(document.body, () => {
  if (session.needsSignIn) document.title = "Sign in · DueMQ";
  const content = session.needsSignIn ? signInView() : frame();
  dropUnwanted();
  return content;
});

addEventListener("hashchange", () => {
  const title = document.title;
  closeDialog();
  dismissNotice();
  queueMicrotask(() => {
    if (title === document.title) return;
    scrollTo(0, 0);
    document.querySelector("h1")?.focus({ preventScroll: true });
  });
});
document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
setInterval(() => document.hidden || redraw(), SECOND);
