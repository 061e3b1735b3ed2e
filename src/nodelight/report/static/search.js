// Finds nodes by name, by id or by a column's value, and groups by their titles.

import { byId, element, groupTitle, shorten, swatch, whole } from "./dom.js";

const FIRST_NODES = 9;
const FIRST_GROUPS = 3;
const BATCH = 50;
/** The letters that Unicode does not take apart into a plain letter and an accent, as people type them. */
const PLAIN = {
  ł: "l",
  ø: "o",
  đ: "d",
  ð: "d",
  ħ: "h",
  ŧ: "t",
  ı: "i",
  ß: "ss",
  æ: "ae",
  œ: "oe",
  þ: "th",
  ς: "σ",
  "’": "'",
};
const SPECIAL = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");

/** Ignores case and accents, so that "sao" finds "São" and "lodz" finds "Łódź". */
function folded(text) {
  return text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(SPECIAL, (letter) => PLAIN[letter]);
}

export class Search {
  /** `onMatch` is called with the nodes that match as the reader types, and `onPick` with the link of a choice. */
  constructor(graph, onMatch, onPick) {
    this.graph = graph;
    this.input = byId("search");
    this.list = byId("results");
    this.options = [];
    this.waiting = [];
    this.onMatch = onMatch;
    this.onPick = onPick;
    this.input.addEventListener("input", () => this.update());
    this.input.addEventListener("blur", () => this.close());
    this.input.addEventListener("keydown", (event) => this.press(event));
    // Keeping the focus in the box keeps the list open until the click lands.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
    this.list.addEventListener("scroll", () => {
      if (this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight) this.grow();
    });
  }

  /** Returns the matching nodes, best first, and the cell that matched for those that were found by a column. */
  find(text) {
    const { graph } = this;
    this.index ??= {
      ids: graph.ids.map(folded),
      names: graph.names.map(folded),
      columns: graph.columns.map(([, texts]) => texts.map(folded)),
    };
    const query = folded(text);
    const terms = query.split(/\s+/);
    const holds = (candidate) => terms.every((term) => candidate.includes(term));
    const hits = this.index.columns.map((texts) => texts.map((cell) => cell.includes(query)));
    const ranks = [[], [], [], [], [], []];
    const cells = new Map();
    for (const node of graph.bestLinkedFirst) {
      const id = this.index.ids[node];
      const name = this.index.names[node];
      if (graph.ids[node] === text) ranks[0].push(node);
      else if (id === query || name === query || id.endsWith(`:${query}`)) ranks[1].push(node);
      else if (name.startsWith(query) || id.startsWith(query)) ranks[2].push(node);
      else if (name.includes(query) || id.includes(query)) ranks[3].push(node);
      else {
        const column = graph.columns.find(([, , codes], index) => hits[index][codes[node]]);
        if (column) {
          ranks[4].push(node);
          cells.set(node, column);
        } else if (terms.length > 1 && (holds(name) || holds(id))) ranks[5].push(node);
      }
    }
    const groups = graph.groupings
      .filter((grouping) => grouping.onCard)
      .flatMap((grouping) => grouping.order.map((code) => [grouping, code]))
      .filter(([grouping, code]) =>
        holds(folded(`${grouping.numbered ? `cluster ${code} ` : ""}${grouping.titles[code]}`)),
      );
    return { nodes: ranks.flat(), cells, groups };
  }

  update() {
    const { graph } = this;
    const text = this.input.value.trim();
    if (!text) return this.close();
    const { nodes, cells, groups } = this.find(text);
    const option = (href, grouping, code, name, aside) => {
      const title = element("span", { class: "group" }, swatch(grouping, code), element("bdi", {}, shorten(name, 120)));
      const made = element(
        "li",
        { role: "option", id: `option-${href.slice(1)}` },
        title,
        element("small", {}, shorten(aside, 80)),
      );
      made.addEventListener("click", () => {
        this.input.value = "";
        this.close();
        this.onPick(href);
      });
      return made;
    };
    const [first] = graph.groupings;
    const nodeOption = (node) => {
      const [column, texts, codes] = cells.get(node) ?? [];
      const about = column ? `${column}: ${texts[codes[node]]}` : groupTitle(first, first.codes[node]);
      const aside = graph.names[node] ? `${graph.ids[node]} · ${about}` : about;
      return option(graph.link(node), first, first.codes[node], graph.name(node), aside);
    };
    const groupOption = ([each, code]) =>
      option(`#group-${each.key}-${code}`, each, code, each.titles[code], each.name);
    this.render = (result) => (Array.isArray(result) ? groupOption(result) : nodeOption(result));
    this.options = [];
    this.waiting = [
      ...nodes.slice(0, FIRST_NODES),
      ...groups.slice(0, FIRST_GROUPS),
      ...nodes.slice(FIRST_NODES),
      ...groups.slice(FIRST_GROUPS),
    ];
    const summary = nodes.length
      ? `${whole(nodes.length)} ${nodes.length > 1 ? "nodes match" : "node matches"}.`
      : "No node matches.";
    this.list.replaceChildren(element("li", { class: "note", role: "presentation" }, summary));
    this.grow();
    this.list.hidden = false;
    this.list.scrollTop = 0;
    this.input.setAttribute("aria-expanded", "true");
    byId("status").textContent = summary;
    this.activate(0);
    this.onMatch(nodes);
  }

  /** Adds the next results to the list. They are made only as the reader nears its end. */
  grow() {
    const made = this.waiting.splice(0, BATCH).map(this.render);
    this.options.push(...made);
    this.list.append(...made);
  }

  activate(index) {
    this.active = index;
    this.options.forEach((option, each) => {
      option.setAttribute("aria-selected", each === index);
    });
    this.input.setAttribute("aria-activedescendant", this.options[index]?.id ?? "");
  }

  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") this.close();
    else if (event.key === "Enter" && !this.list.hidden) this.options[this.active]?.click();
    else if (this.list.hidden && (step || event.key === "Enter")) this.update();
    else if (step) {
      event.preventDefault();
      if (this.active + step === this.options.length) this.grow();
      this.activate((this.active + step + this.options.length) % this.options.length);
      this.options[this.active]?.scrollIntoView({ block: "nearest" });
    }
  }

  close() {
    if (this.list.hidden) return;
    this.list.hidden = true;
    this.input.setAttribute("aria-expanded", "false");
    this.onMatch();
  }
}
