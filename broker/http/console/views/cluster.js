// cluster.js: every node as it describes itself, and how far a rebalance or a drain has got.
import { h } from "../lib/dom.js";
import { count, counted, duration } from "../lib/format.js";
import { health, live } from "../lib/live.js";
import { card, facts, faint, loaded, pill, table } from "../lib/widgets.js";

/** @typedef {import("../lib/widgets.js").Column} Column */

/** @type {Record<string, string>} */
const MODES = { alone: "Runs alone", manual: "Manual failover", etcd: "Automatic failover" };

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${count(bytes / 1024 ** power)} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * Whether a slave is in sync is for its master to say.
 * @param {any} node
 * @param {any} master
 */
function state(node, master) {
  if (!node.reachable) return pill("bad", "Unreachable");
  if (node.role === "master")
    return node.serving ? pill("good", "Serving") : pill("bad", "Not serving");
  if (node.snapshot)
    return pill(
      "info",
      `Copying ${size(node.snapshot.doneBytes)} of ${size(node.snapshot.totalBytes)}`,
    );
  if (!master) return pill("warn", "No master");
  const member = master.nodes.find((/** @type {any} */ each) => each.node === node.node);
  return member?.inSync ? pill("good", "In sync") : pill("warn", "Not in sync");
}

/**
 * @param {string} name
 * @param {any[]} nodes
 * @param {string} self The id of the node that serves this page.
 */
function brokerGroup(name, nodes, self) {
  const master = nodes.filter((node) => node.serving).sort((a, b) => b.epoch - a.epoch)[0];
  /** @type {Column[]} */
  const columns = [
    {
      name: "Node",
      kind: "main",
      cell: (node) => [node.address, " ", node.node === self && faint("this node")],
    },
    { name: "Role", cell: (node) => node.role },
    { name: "State", cell: (node) => state(node, master) },
    { name: "Disk", cell: ({ disk }) => disk && (disk === "ok" ? disk : pill("bad", disk)) },
    { name: "Epoch", kind: "number", cell: (node) => node.epoch },
    { name: "Pending", kind: "number", cell: (node) => node.pending },
    { name: "Overdue", kind: "number", cell: (node) => node === master && node.overdue },
  ];
  const summary = master ? faint(MODES[master.mode]) : pill("bad", "No master takes sends");
  return h(
    "div",
    { key: name },
    card(
      name,
      summary,
      table(columns, nodes, (node) => node.address),
    ),
  );
}

/** @param {{active: boolean, groups: any[]}} moves */
function rebalance({ active, groups }) {
  /** @type {Column[]} */
  const columns = [
    { name: "Broker group", kind: "main", cell: (group) => group.brokerName },
    {
      name: "State",
      cell: (group) => [
        active && group.state === "balanced" ? "balancing" : group.state,
        " ",
        !group.answers && pill("bad", "No answer; old figures"),
      ],
    },
    { name: "Topics left", kind: "number", cell: (group) => group.topicsLeft },
    { name: "Pending", kind: "number", cell: (group) => group.pending },
    { name: "Given", kind: "number", cell: (group) => group.given },
    { name: "Taken", kind: "number", cell: (group) => group.taken },
    { name: "Waits for", cell: (group) => group.waitsFor },
  ];
  const left = Math.max(...groups.map((group) => group.topicsLeft ?? 0));
  const summary = active
    ? pill("info", `Under way: ${counted(left, "topic")} left`)
    : faint("No keys are moving");
  return card(
    "Rebalance and drain",
    summary,
    table(columns, groups, (group) => group.brokerName),
  );
}

/** @param {any} status */
function thisNode(status) {
  return facts([
    ["Version", status.version],
    ["Up for", duration(status.uptimeMs)],
    ["Free disk space", size(status.disk.freeBytes)],
    ["Connections", count(status.connections)],
    ["I/O", status.io],
  ]);
}

/** @param {{nodes: any[], node: string}} verdict */
function everyNode({ nodes, node: self }) {
  const names = [...new Set(nodes.map((node) => node.brokerName))];
  const moves = (
    nodes.find((node) => node.serving && node.moves) ?? nodes.find((node) => node.moves)
  )?.moves;
  return [
    names.map((name) =>
      brokerGroup(
        name,
        nodes.filter((node) => node.brokerName === name),
        self,
      ),
    ),
    moves?.groups.length > 0 && rebalance(moves),
  ];
}

/** @returns {import("../lib/widgets.js").Page} */
export function cluster() {
  return {
    title: "Cluster",
    body: [
      loaded(health(), everyNode),
      card("This node", undefined, loaded(live("status"), thisNode)),
    ],
  };
}
