// Reads the page's data, and answers questions about the graph.

/** A large part is a string: its JSON, gzipped, in base 64. */
async function unpack(element) {
  const value = JSON.parse(element.textContent);
  if (typeof value !== "string") return value;
  const text = atob(value);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Returns where each of several runs of these lengths starts, and then where the last one ends. */
function runStarts(counts) {
  const starts = new Uint32Array(counts.length + 1);
  for (let index = 0; index < counts.length; index++) starts[index + 1] = starts[index] + counts[index];
  return starts;
}

/** Returns a function that lists a node's best-scoring others, from a part that the page may lack. */
function ranked(part) {
  if (!part) return () => [];
  const starts = runStarts(part.counts);
  return (node) =>
    part.nodes
      .slice(starts[node], starts[node + 1])
      .map((other, index) => ({ node: other, score: part.percents[starts[node] + index] / 100 }));
}

export class Graph {
  static async load() {
    const elements = [...document.querySelectorAll("script[data-part]")];
    const values = await Promise.all(elements.map(unpack));
    return new Graph(Object.fromEntries(elements.map((element, index) => [element.dataset.part, values[index]])));
  }

  constructor(parts) {
    const named = (prefix) => Object.keys(parts).flatMap((name) => (name.startsWith(prefix) ? [parts[name]] : []));
    const { dots, edges } = parts;
    this.ids = parts.ids;
    this.repeats = parts.repeats;
    this.names = parts.names;
    this.count = this.ids.length;
    this.x = Float32Array.from(dots.x, (value) => value / dots.grid);
    this.y = Float32Array.from(dots.y, (value) => value / dots.grid);
    this.radius = Float32Array.from(dots.size, (size) => (size * dots.spacing) / 20);
    this.spacing = dots.spacing;
    this.aspect = dots.aspect;
    this.degree = dots.degree;
    this.bestLinkedFirst = Array.from(this.ids.keys()).sort((a, b) => this.degree[b] - this.degree[a]);
    const [withName, without] = [true, false].map((has) =>
      this.bestLinkedFirst.filter((node) => Boolean(this.names[node]) === has),
    );
    this.bestKnownFirst = withName.concat(without);
    this.fields = parts.fields;
    this.columns = named("column-");
    this.groupings = named("grouping-");
    this.suggestions = parts.suggestions.best;
    this.ownSuggestions = parts.suggestions.own;
    this.asked = new Set(parts.suggestions.asked);
    this.similar = ranked(parts.similar);
    this.attended = ranked(parts.attended);
    this.directed = edges.directed;
    this.weights = edges.weights;
    this.maxDrawn = edges.maxDrawn;
    this.drawsAllEdges = edges.drawsAll;
    this.sources = new Uint32Array(edges.gaps.length);
    this.targets = new Uint32Array(edges.gaps.length);
    let edge = 0;
    edges.counts.forEach((count, source) => {
      let target = 0;
      for (const end = edge + count; edge < end; edge++) {
        target += edges.gaps[edge];
        this.sources[edge] = source;
        this.targets[edge] = target;
      }
    });
  }

  name(node) {
    return this.names[node] || this.ids[node];
  }

  /** A node's address holds its id, so that it leads to the same node in another run's page. */
  link(node) {
    const repeat = this.repeats?.[node] ? `/${this.repeats[node] + 1}` : "";
    return `#node-${encodeURIComponent(this.ids[node])}${repeat}`;
  }

  /** Returns the node that an address names, or -1. */
  linked(link) {
    if (!link?.startsWith("#node-")) return -1;
    this.byLink ??= new Map(this.ids.map((_, node) => [this.link(node), node]));
    if (this.byLink.has(link)) return this.byLink.get(link);
    // An address that was typed by hand may escape fewer characters, or hold a bare "%".
    const text = link.slice("#node-".length);
    try {
      return this.ids.indexOf(decodeURIComponent(text));
    } catch {
      return this.ids.indexOf(text);
    }
  }

  /** Returns one edge for each linked pair, or none if there are too many pairs to draw. */
  drawnEdges() {
    if (!this.drawsAllEdges) return [];
    const pair = (a, b) => Math.min(a, b) * this.count + Math.max(a, b);
    return [...new Map(Array.from(this.sources, (source, edge) => [pair(source, this.targets[edge]), edge])).values()];
  }

  /** Returns the numbers of the edges for which `test(source, target)` holds. */
  edgesWhere(test) {
    const found = [];
    for (let edge = 0; edge < this.sources.length; edge++) {
      if (test(this.sources[edge], this.targets[edge])) found.push(edge);
    }
    return found;
  }

  /** Returns each neighbour with the weight of the tie and which ways it runs, from the strongest. */
  neighbours(node) {
    const found = new Map();
    for (const edge of this.edgesWhere((source, target) => source === node || target === node)) {
      const outward = this.sources[edge] === node;
      const other = outward ? this.targets[edge] : this.sources[edge];
      const tie = found.get(other) ?? { node: other, weight: 0 };
      tie.weight += this.weights ? this.weights[edge] : 1;
      tie[outward ? "to" : "from"] = true;
      found.set(other, tie);
    }
    return [...found.values()].sort((a, b) => b.weight - a.weight || this.degree[b.node] - this.degree[a.node]);
  }

  /** Returns a node's own suggested links. Past the page's limit, it has only those in the whole graph's list. */
  suggestionsFor(node) {
    if (this.asked.has(node)) return this.ownSuggestions.filter(([asker]) => asker === node);
    return this.suggestions.filter(([a, b]) => (a === node || b === node) && a >= 0 && b >= 0);
  }

  /** Returns the members of a group, from the best linked. */
  members(grouping, code) {
    return this.bestLinkedFirst.filter((node) => grouping.codes[node] === code);
  }
}
