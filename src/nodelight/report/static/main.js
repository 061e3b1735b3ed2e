// Ties the map, the search and the tables together. The selection lives in the address, after "#", so that any link
// can make one, the Back button undoes it, and a reader can send it on.

import { Graph } from "./data.js";
import { byId } from "./dom.js";
import { NodeMap } from "./map.js";
import { Panel } from "./panel.js";
import { Search } from "./search.js";
import { foldLongLists, markSelected, openForPrint } from "./tables.js";

/** The height of a card's first few lines, in pixels. */
const CARD_LINES = 120;

const graph = await Graph.load();
document.documentElement.classList.add("scripted");
let [colouring] = graph.groupings;
let selection;

const map = new NodeMap(graph, (link) => {
  if (link || selection) go(link ?? "#all", { move: link?.startsWith("#group") });
});
const panel = new Panel(graph, (grouping) => {
  colouring = grouping;
  if (/^#(group|colour)/.test(location.hash)) go("#all");
  else update({ move: false });
});
new Search(graph, (nodes) => map.show(colouring, nodes ? { nodes } : selection), go);

function go(link, options) {
  if (link !== location.hash) history.pushState(null, "", link);
  update(options);
  showCard();
}

/** Scrolls to the card, unless its heading and first lines are on the screen already. */
function showCard() {
  const heading = document.querySelector("#card .heading");
  if (!heading) return;
  const { top, bottom } = heading.getBoundingClientRect();
  if (top >= 0 && bottom + CARD_LINES <= innerHeight) return;
  byId("explore").scrollIntoView();
  scrollBy(0, Math.max(0, heading.getBoundingClientRect().bottom + CARD_LINES - innerHeight));
}

function selectNode(node) {
  const neighbours = graph.neighbours(node);
  const suggestions = graph.suggestionsFor(node);
  const pairs = suggestions.map((row) => row.slice(0, 2));
  const others = neighbours.length ? neighbours : graph.similar(node);
  panel.showNode(colouring, node, neighbours, suggestions);
  markSelected([
    graph.link(node),
    `#group-cluster-${graph.groupings.find(({ key }) => key === "cluster")?.codes[node]}`,
  ]);
  return {
    nodes: [...new Set([node, ...pairs.flat(), ...others.map((other) => other.node)])],
    edges: graph.edgesWhere((source, target) => source === node || target === node),
    ringed: [node],
    pairs,
  };
}

function selectGroup(grouping, code) {
  const members = graph.members(grouping, code);
  const { codes } = grouping;
  colouring = grouping;
  panel.showGroup(grouping, code, members);
  markSelected([`#group-${grouping.key}-${code}`]);
  return {
    nodes: members,
    edges: graph.edgesWhere((source, target) => codes[source] === code || codes[target] === code),
  };
}

function selectPair(rank) {
  const pair = graph.suggestions[rank].slice(0, 2);
  const [first, second] = pair.map((node) => new Set(graph.neighbours(node).map((tie) => tie.node)));
  const shared = [...first].filter((node) => second.has(node));
  const lit = new Set([...pair, ...(shared.length ? shared : [...first, ...second])]);
  panel.showPair(colouring, rank, shared);
  markSelected([`#pair-${rank}`]);
  const edges = graph.edgesWhere((a, b) => (pair.includes(a) && lit.has(b)) || (pair.includes(b) && lit.has(a)));
  return { nodes: [...lit], edges, ringed: pair, pairs: [pair] };
}

/** Selects what the address names, and returns what the map should bring out. */
function select() {
  const node = graph.linked(location.hash);
  if (node >= 0) return selectNode(node);
  const [, kind, key, digits] = /^#(pair|group)-(?:(\w+)-)?(-?\d+)$/.exec(location.hash) ?? [];
  const index = Number(digits);
  const grouping = graph.groupings.find((each) => each.key === key);
  if (kind === "pair" && graph.suggestions[index]?.slice(0, 2).every((node) => node >= 0)) return selectPair(index);
  if (kind === "group" && grouping && (index === -1 || index in grouping.titles)) return selectGroup(grouping, index);
  colouring = graph.groupings.find((each) => location.hash === `#colour-${each.key}`) ?? colouring;
  panel.showKey(colouring, location.hash.startsWith("#node-") ? "This page holds no node with that id." : "");
  markSelected([]);
}

function update({ move = true } = {}) {
  selection = select();
  map.show(colouring, selection);
  if (move) map.frame(selection?.nodes ?? []);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const inTable = !byId("explore").contains(link);
  if (inTable) byId("explore").scrollIntoView();
  go(link.getAttribute("href"));
  if (inTable) byId("panel").focus({ preventScroll: true });
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) return;
  if (event.key === "Escape" && selection) go("#all");
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
});
addEventListener("popstate", () => update());
addEventListener("hashchange", showCard);
foldLongLists();
openForPrint();
update();
if (selection) byId("explore").scrollIntoView();
showCard();
