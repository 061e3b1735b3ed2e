// Draws the map on a canvas, and lets the reader move about on it.

import { byId, element, groupTitle, shorten } from "./dom.js";
import { Labels } from "./labels.js";

const MAX_NODE_LABELS = 45;
const INK = "#1c2230";
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** Returns no more than about `limit` of the edges, evenly spread. */
function thinned(edges, limit) {
  const share = limit / edges.length;
  // Multiples of the golden ratio never fall in step with a pattern in the file's order.
  return edges.filter((_, index) => (index * 0.618034) % 1 < share);
}

export class NodeMap {
  /** `onPick` is called with the link of what the reader picks, or with nothing for an empty spot. */
  constructor(graph, onPick) {
    this.graph = graph;
    this.canvas = byId("map").querySelector("canvas");
    this.pen = this.canvas.getContext("2d");
    this.view = d3.zoomIdentity;
    this.allEdges = graph.drawnEdges();
    this.zoom = d3
      .zoom()
      // A plain scroll or a swipe with one finger belongs to the page.
      .filter((event) => {
        if (event.type === "wheel") return event.ctrlKey || event.metaKey;
        return event.touches ? event.touches.length > 1 : !event.button;
      })
      .wheelDelta((event) => -Math.max(-40, Math.min(40, event.deltaY * (event.deltaMode ? 20 : 1))) / 80)
      .on("zoom", (event) => {
        this.view = event.transform;
        this.redraw();
      });
    this.surface = d3.select(this.canvas).call(this.zoom);
    this.listen(onPick);
    this.resize();
    new ResizeObserver(() => this.resize()).observe(this.canvas);
  }

  listen(onPick) {
    const { canvas } = this;
    canvas.addEventListener("click", (event) => {
      if (event.detail < 2) onPick(this.linkAt(event.offsetX, event.offsetY));
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && !event.buttons) this.hover(event.offsetX, event.offsetY);
    });
    for (const type of ["pointerleave", "pointerdown"]) canvas.addEventListener(type, () => this.hover(-99, -99));
    canvas.addEventListener("keydown", (event) => {
      const arrow = ARROWS[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (arrow) this.surface.call(this.zoom.translateBy, ...arrow.map((step) => (60 * step) / this.view.k));
      else if (event.key === "+" || event.key === "=") this.scaleBy(1.6);
      else if (event.key === "-") this.scaleBy(1 / 1.6);
      else if (event.key === "Enter") onPick(this.graph.link(this.nodeAt(this.width / 2, this.height / 2, Infinity)));
      else return;
      event.preventDefault();
    });
    byId("zoom-in").addEventListener("click", () => this.scaleBy(2));
    byId("zoom-out").addEventListener("click", () => this.scaleBy(0.5));
    byId("zoom-all").addEventListener("click", () => this.frame([]));
  }

  resize() {
    const { canvas, graph } = this;
    if (!canvas.clientWidth) return; // It is hidden while the page prints.
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.unit = Math.min(this.width, this.height * graph.aspect);
    this.left = (this.width - this.unit) / 2;
    this.top = (this.height - this.unit / graph.aspect) / 2;
    // At the closest, neighbouring dots are 60 pixels apart.
    this.zoom.scaleExtent([1, Math.max(4, 60 / (graph.spacing * this.unit))]);
    this.zoom.translateExtent([
      [0, 0],
      [this.width, this.height],
    ]);
    this.redraw();
  }

  // From the map's own units to the screen.

  screenX(x) {
    return this.view.applyX(this.left + x * this.unit);
  }

  screenY(y) {
    return this.view.applyY(this.top + y * this.unit);
  }

  point(node) {
    return [this.screenX(this.graph.x[node]), this.screenY(this.graph.y[node])];
  }

  /** Dots grow more slowly than the map does, so zooming in makes room for edges and names. */
  dotRadius(node) {
    return Math.min(11, Math.max(0.75, this.graph.radius[node] * this.unit * this.view.k ** 0.7));
  }

  // Moving.

  moving() {
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    return still ? this.surface : this.surface.transition().duration(400);
  }

  scaleBy(factor) {
    this.moving().call(this.zoom.scaleBy, factor);
  }

  /** Moves the view to hold these nodes, or the whole map if there are none. */
  frame(nodes) {
    let view = d3.zoomIdentity;
    if (nodes.length) {
      const [[west, east], [north, south]] = [this.graph.x, this.graph.y].map((axis) => {
        const sorted = Float32Array.from(nodes, (node) => axis[node]).sort();
        return [sorted[0], sorted.at(-1)];
      });
      const room = Math.min(this.width / (east - west), this.height / (south - north)) / this.unit;
      view = view
        .translate(this.width / 2, this.height / 2)
        .scale(Math.max(1, Math.min(0.75 * room, 0.4 * this.zoom.scaleExtent()[1])))
        .translate(-this.left - (this.unit * (west + east)) / 2, -this.top - (this.unit * (north + south)) / 2);
    }
    const limits = this.zoom.translateExtent();
    this.moving().call(this.zoom.transform, this.zoom.constrain()(view, limits, limits));
  }

  // Picking.

  nodeAt(x, y, reach = 10) {
    let best = -1;
    let nearest = reach ** 2;
    for (let node = 0; node < this.graph.count; node++) {
      const distance = (this.screenX(this.graph.x[node]) - x) ** 2 + (this.screenY(this.graph.y[node]) - y) ** 2;
      if (distance < nearest) [best, nearest] = [node, distance];
    }
    return best;
  }

  linkAt(x, y) {
    const node = this.nodeAt(x, y);
    return this.labels?.at(x, y) ?? (node < 0 ? undefined : this.graph.link(node));
  }

  hover(x, y) {
    const link = this.linkAt(x, y);
    const tip = byId("tip");
    this.canvas.style.cursor = link ? "pointer" : "";
    const node = this.graph.linked(link);
    tip.hidden = node < 0;
    if (tip.hidden) return;
    const group = groupTitle(this.grouping, this.grouping.codes[node]);
    tip.replaceChildren(element("b", {}, shorten(this.graph.name(node), 80)), shorten(group, 80));
    tip.style.left = `${Math.max(0, Math.min(x + 14, this.width - tip.offsetWidth - 4))}px`;
    tip.style.top = `${Math.min(y + 14, this.height - tip.offsetHeight - 4)}px`;
  }

  // Drawing.

  /**
   * Colours the map by a grouping, and brings out a selection if there is one: its `nodes` in the order in which they
   * get names, its `edges`, the `ringed` nodes at its heart, and any suggested `pairs`.
   */
  show(grouping, selection) {
    // Nodes in no group come first, and hubs come last in each colour, so that what matters lies on top.
    const byColour = (nodes) => {
      const batches = new Map(grouping.colours.toReversed().map((colour) => [colour, []]));
      for (const node of nodes.toReversed()) batches.get(grouping.colours.at(grouping.codes[node])).push(node);
      return batches;
    };
    if (grouping !== this.grouping) this.everyone = byColour(this.graph.bestLinkedFirst);
    this.grouping = grouping;
    const edges = thinned(selection?.edges ?? [], this.graph.maxDrawn);
    this.selection = selection && { ringed: [], pairs: [], ...selection, edges };
    this.lit = selection ? byColour(selection.nodes) : this.everyone;
    this.redraw();
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      if (this.grouping) this.draw();
    });
  }

  draw() {
    const { pen, graph, selection } = this;
    const ends = (edge) => [graph.sources[edge], graph.targets[edge]];
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    if (selection) {
      for (const [colour, nodes] of this.everyone) this.drawDots(nodes, colour);
      pen.fillStyle = "rgb(255 255 255 / 0.84)";
      pen.fillRect(0, 0, this.width, this.height);
    }
    const edges = selection ? selection.edges : this.allEdges;
    const strength = Math.min(0.5, Math.max(0.06, (selection ? 5 : 7) / Math.sqrt(edges.length)));
    this.drawLines(edges.map(ends), `rgb(70 82 105 / ${strength})`, selection ? 1 : 0.7);
    const least = selection && selection.nodes.length < 300 ? 2.5 : 0;
    for (const [colour, nodes] of this.lit) this.drawDots(nodes, colour, least);
    pen.setLineDash([5, 4]);
    this.drawLines(selection?.pairs ?? [], INK, 1.5);
    pen.setLineDash([]);
    for (const node of selection?.ringed ?? []) {
      pen.beginPath();
      pen.arc(...this.point(node), Math.max(2.5, this.dotRadius(node)) + 3, 0, 2 * Math.PI);
      pen.stroke();
    }
    this.drawLabels();
  }

  drawLines(pairs, colour, width) {
    const { pen } = this;
    pen.strokeStyle = colour;
    pen.lineWidth = width;
    // One stroke for each line is far quicker than one path that crosses itself many times.
    for (const [source, target] of pairs) {
      pen.beginPath();
      pen.moveTo(...this.point(source));
      pen.lineTo(...this.point(target));
      pen.stroke();
    }
  }

  drawDots(nodes, colour, least = 0) {
    const { pen, graph } = this;
    const growth = this.unit * this.view.k ** 0.7;
    pen.fillStyle = colour;
    for (const node of nodes) {
      const x = this.screenX(graph.x[node]);
      const y = this.screenY(graph.y[node]);
      if (x < -12 || y < -12 || x > this.width + 12 || y > this.height + 12) continue;
      const radius = Math.min(11, Math.max(0.75, least, graph.radius[node] * growth));
      if (radius < 1.2) {
        pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      } else {
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  drawLabels() {
    const { graph, grouping, selection } = this;
    const labels = new Labels(this.width, this.height);
    const room = (this.width * this.height) / 14000;
    for (const [code, x, y, radius, lines] of selection ? [] : grouping.labels) {
      const tag = grouping.numbered ? `${code}` : "";
      const style = { tag, colour: grouping.colours[code], href: `#group-${grouping.key}-${code}` };
      const disc = [this.screenX(x), this.screenY(y), radius * this.unit * this.view.k];
      style.large = grouping.labels.length <= 12 && disc[2] > 45;
      // A map of nothing but names would hide the nodes, so the smaller groups wait for the reader to zoom in.
      const shown = labels.elements.length;
      const named = shown < room / 3 || (shown < room && disc[2] > 14);
      if (!(named && labels.addNear(...disc, lines, style)) && tag && shown < 6 * room)
        labels.addNear(...disc, [], style);
    }
    const roomy = graph.spacing * this.unit * this.view.k > 16 && (this.view.k > 1 || graph.count <= 60);
    if (selection || roomy || grouping.labels.length < 3) {
      // In a crowd, names are added only as the reader zooms in.
      const crowd = selection?.nodes.length > 60 && graph.spacing * this.unit * this.view.k < 32;
      const most = labels.elements.length + Math.min(MAX_NODE_LABELS, this.width / (crowd ? 70 : 28));
      let tries = 300;
      for (const node of selection?.nodes ?? graph.bestKnownFirst) {
        const [x, y] = this.point(node);
        if (x < 0 || y < 0 || x > this.width || y > this.height) continue;
        const ringed = selection?.ringed.includes(node);
        const style = { kind: ringed ? "chosen" : "of-node", href: graph.link(node) };
        const lift = this.dotRadius(node) + (ringed ? 15 : 9);
        const name = [shorten(graph.name(node), 30)];
        if (!labels.add(x, y - lift, name, style) && selection) labels.add(x, y + lift, name, style);
        if (labels.elements.length >= most || !tries--) break;
      }
    }
    this.labels = labels;
    byId("labels").replaceChildren(...labels.elements);
  }
}
