// Fills the panel beside the map: the colour key, or the card of what is selected.

import { byId, counted, element, groupLink, swatch, whole } from "./dom.js";

/** Returns a list that shows its first items, and more each time that the reader asks. */
function growingList(items, render, first, attributes = {}) {
  const list = element("ul", { class: "key", ...attributes }, items.slice(0, first).map(render));
  const button = element("button", { type: "button", class: "more" });
  const update = () => {
    button.hidden = list.children.length === items.length;
    button.textContent = `Show more (${whole(items.length - list.children.length)} left)`;
  };
  button.addEventListener("click", () => {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + 200).map(render));
    list.children[shown].querySelector("a").focus();
    update();
  });
  update();
  return [list, button];
}

function facts(pairs, id) {
  const filled = pairs.filter(([, value]) => value !== "");
  const lines = filled.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return lines.length > 0 && element("dl", { id }, lines);
}

function headed(title, content) {
  return content ? [element("h4", {}, title), content].flat() : [];
}

export class Panel {
  /** `onColour` is called with the grouping that the reader chooses to colour the map by. */
  constructor(graph, onColour) {
    this.graph = graph;
    const options = graph.groupings.map((grouping) => element("option", { value: grouping.key }, grouping.name));
    this.chooser = element("select", { id: "colour-by" }, options);
    this.chooser.addEventListener("change", () => onColour(graph.groupings[this.chooser.selectedIndex]));
    this.choice = element("label", { class: "choice" }, "Colour by", this.chooser);
    this.body = element("div", { id: "card" });
    byId("panel").append(this.choice, this.body);
  }

  fill(grouping, announcement, ...children) {
    const hadFocus = this.body.contains(document.activeElement);
    this.chooser.value = grouping.key;
    this.body.replaceChildren(...children.flat().filter(Boolean));
    byId("panel").scrollTop = 0;
    byId("status").textContent = announcement;
    if (hadFocus) byId("panel").focus({ preventScroll: true });
  }

  heading(...children) {
    const close = element("a", { href: "#all", class: "close", "aria-label": "Clear the selection" }, "×");
    return element("div", { class: "heading" }, element("h3", {}, ...children), close);
  }

  nodeItem(grouping, node, aside = "") {
    const name = element("bdi", {}, this.graph.name(node));
    const link = element(
      "a",
      { class: "group", href: this.graph.link(node) },
      swatch(grouping, grouping.codes[node]),
      name,
    );
    return element("li", {}, link, element("span", {}, aside));
  }

  /** `notice` says why the address selects nothing. */
  showKey(grouping, notice = "") {
    const size = (code) => whole(code < 0 ? grouping.blanks : grouping.sizes[code]);
    const item = (code) => element("li", {}, groupLink(grouping, code), element("span", {}, size(code)));
    const codes = [...grouping.order, ...(grouping.blanks ? [-1] : [])];
    const hub = (node) => this.nodeItem(grouping, node, whole(this.graph.degree[node]));
    const hubs = codes.length < 12 && growingList(this.graph.bestLinkedFirst, hub, 8, { id: "hubs" });
    this.fill(
      grouping,
      notice,
      notice && this.heading(notice),
      growingList(codes, item, 100, { id: "key" }),
      headed("Nodes with the most neighbours", hubs),
    );
  }

  showGroup(grouping, code, members) {
    const title = groupLink(grouping, code);
    const size = counted(code < 0 ? grouping.blanks : grouping.sizes[code], "node");
    const item = (node) => this.nodeItem(grouping, node, whole(this.graph.degree[node]));
    this.fill(
      grouping,
      `Selected ${title.textContent}`,
      this.heading(title),
      element("p", {}, `${size}. ${grouping.notes[code] ?? ""}`),
      headed("Members, by number of neighbours", growingList(members, item, 30, { id: "members" })),
    );
  }

  showNode(grouping, node, neighbours, suggestions) {
    const { graph } = this;
    const cells = (columns) => columns.map(([name, texts, codes]) => [name, texts[codes[node]]]);
    const groups = graph.groupings
      .filter((each) => each.onCard)
      .map((each) => [each.name, groupLink(each, each.codes[node])]);
    const tie = ({ node: other, weight, to, from }) => {
      const way = graph.directed && ((to && from && "both ways") || (to ? "outgoing" : "incoming"));
      const strength = graph.weights && weight.toLocaleString("en", { maximumSignificantDigits: 4 });
      return this.nodeItem(grouping, other, [strength, way].filter(Boolean).join(", "));
    };
    const suggestion = ([source, target, chance, reason]) => {
      const item = this.nodeItem(grouping, source === node ? target : source, chance);
      item.append(element("small", {}, reason));
      return item;
    };
    const scored = ({ node: other, score }) => this.nodeItem(grouping, other, score.toFixed(2));
    const list = (items, render, id) => items.length > 0 && growingList(items, render, 6, { id });
    const held = neighbours.length < graph.degree[node] ? `, of which the page holds ${whole(neighbours.length)}` : "";
    this.fill(
      grouping,
      `Selected ${graph.name(node)}`,
      this.heading(element("bdi", {}, graph.name(node))),
      graph.names[node] && element("p", { class: "id" }, `id ${graph.ids[node]}`),
      facts([...groups, ...cells(graph.fields)], "answer"),
      headed("Suggested links", list(suggestions, suggestion, "suggested")),
      headed("Its columns", facts(cells(graph.columns), "cells")),
      element(
        "h4",
        {},
        `${counted(graph.degree[node], "neighbour")}${held}${graph.weights && neighbours.length ? ", by weight" : ""}`,
      ),
      list(neighbours, tie, "neighbours"),
      headed("It pays most attention to", list(graph.attended(node), scored, "attended")),
      headed("Similar nodes", list(graph.similar(node), scored, "alike")),
    );
  }

  showPair(grouping, rank, shared) {
    const [source, target, chance, reason] = this.graph.suggestions[rank];
    const item = (node) => this.nodeItem(grouping, node);
    this.fill(
      grouping,
      `Selected suggestion ${rank + 1}`,
      this.heading(`Suggestion ${rank + 1}`),
      growingList([source, target], item, 2),
      element("p", {}, `The chance is ${chance}. Why: ${reason}`),
      headed("Shared neighbours", shared.length > 0 && growingList(shared, item, 20, { id: "shared" })),
    );
  }
}
