// One graph: its drawing, and the camera that looks at it.

const FAMILIES = Object.entries({
  conversion: /cast|convert|quantiz/i,
  layer: /conv|matmul|gemm|innerproduct|attention|sdpa|lstm|gru|rnn|embed|einsum/i,
  normalization: /norm|mvn|lrn/i,
  pool: /pool|reduc|resize|resample|interp/i,
  activation: /elu|sigmoid|tanh|swish|mish|soft|clip|clamp/i,
  movement:
    /shape|transpose|permute|concat|split|slice|crop|gather|pad|squeeze|expand|broadcast|tile|sizes/i,
});
const WEIGHTS = { input: 3, output: 3, layer: 2, normalization: 1, activation: 1, movement: -1 };
const ZOOM = { most: 3, readable: 0.8, withoutText: 0.35, step: 1.4 };
const MARGIN = 30;

const keyOf = (node) => JSON.stringify(node);
const familyOf = (box) =>
  box.kind === "op" ? FAMILIES.find(([, is]) => is.test(box.title))?.[0] : box.kind;

function draw(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

/** A path through the ends that rounds the corners between them. */
function curve(points) {
  const corners = points.slice(1, -1).map((point, at) => {
    const next = points[at + 2];
    return `Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}`;
  });
  const [first, second, last] = [points[0], points[1], points.at(-1)];
  const start = `M${first.x} ${first.y}L${(first.x + second.x) / 2} ${(first.y + second.y) / 2}`;
  return `${start}${corners.join("")}L${last.x} ${last.y}`;
}

const isSpared = (box) => box.quantized?.[0] === "float";
const errorOf = (box) => (isSpared(box) ? null : box.quantized?.[1]);

class Pane {
  bands = [];
  places = []; // by box: its element, its centre and its edges
  camera = { x: 0, y: 0, zoom: 1 }; // the point in the middle of the pane
  marks = {};
  selected = null;
  awaited = null;

  constructor({ title, boxes, refusals }, parent, onSelect) {
    const section = document.querySelector("#pane").content.firstElementChild.cloneNode(true);
    Object.assign(this, { title, boxes, refusals, section, onSelect });
    this.index();
    this.worstError = boxes.reduce((worst, box) => Math.max(worst, errorOf(box) ?? 0), 0);
    const count = boxes.filter((box) => box.op).length;
    section.querySelector("h2").textContent = title;
    section.querySelector(".count").textContent = `${count} ${count === 1 ? "op" : "ops"}`;
    this.showLegend();
    this.svg = section.querySelector("svg");
    this.svg.ariaLabel = title;
    this.world = section.querySelector(".world");
    this.actions = {
      in: () => this.zoomBy(ZOOM.step),
      out: () => this.zoomBy(1 / ZOOM.step),
      fit: () => this.move(this.whole()),
      top: () => this.move(this.top()),
    };
    for (const button of section.querySelectorAll("button")) {
      button.onclick = this.actions[button.dataset.action];
    }
    parent.append(section);
    listenToPointers(this);
    listenToKeys(this);
    new ResizeObserver(() => this.look()).observe(this.svg);
  }

  showLegend() {
    const part = (name) => this.section.querySelector(`.${name}`);
    part("legend").hidden = !this.boxes.some((box) => box.quantized?.[1] != null);
    part("worst").textContent = this.worstError.toPrecision(2);
    part("spared").hidden = !this.boxes.some(isSpared);
  }

  index() {
    this.sources = this.boxes.map((box) => [...new Set(wired(box).map(({ source }) => source))]);
    this.readers = this.boxes.map(() => []);
    this.byNode = new Map();
    this.boxes.forEach((box, at) => {
      for (const source of this.sources[at]) this.readers[source].push(at);
      for (const key of box.nodes.map(keyOf)) {
        if (!this.byNode.has(key)) this.byNode.set(key, []);
        this.byNode.get(key).push(at);
      }
    });
  }

  /** Draws band by band, so that the top can be read while the rest is laid out. */
  async drawAll() {
    for (const band of layOut(this.boxes)) {
      band.element = draw(this.world, "g", { transform: `translate(${band.left} ${band.top})` });
      const edges = band.edges.map((edge) => this.drawEdge(band, edge));
      band.shapes.forEach((shape) => this.drawBox(band, shape));
      band.edges.forEach(({ from, to }, at) => {
        for (const end of [from, to]) this.places[end].edges.push(edges[at]);
      });
      if (this.bands.push(band) === 1) this.look(this.top());
      this.centre(this.awaited);
      this.select(this.selected);
      this.look();
      await new Promise((resolve) => setTimeout(resolve));
    }
  }

  drawEdge(band, { points, text, whole, x, y, width }) {
    const path = draw(band.element, "path", { class: "edge", d: curve(points) });
    const label = draw(band.element, "text", { class: "sizes", x: x - width / 2, y }, text);
    if (whole) label.dataset.whole = whole;
    return path;
  }

  drawBox(band, { index, title, rows, link, x, y, width, height }) {
    const box = this.boxes[index];
    const family = box.refused ? "refused" : familyOf(box);
    const element = draw(band.element, "g", {
      class: `box ${link ? "link" : (family ?? "")} ${box.inside ? "inside" : ""}`,
      transform: `translate(${x - width / 2} ${y - height / 2})`,
      "data-index": index,
    });
    element.classList.toggle("spared", isSpared(box) && !link);
    if (errorOf(box) != null && !link) {
      element.classList.add("measured");
      element.style.setProperty("--harm", `${(100 * errorOf(box)) / this.worstError || 0}%`);
    }
    if (title.includes("…")) element.dataset.whole = box.title;
    const rx = (box.op || rows.length) && !link ? 5 : HEAD / 2;
    if (rows.length) draw(element, "rect", { class: "body", width, height, rx });
    draw(element, "rect", { class: "head", width, height: HEAD, rx });
    if (rows.length) draw(element, "rect", { class: "head", y: HEAD / 2, width, height: HEAD / 2 });
    draw(element, "rect", { class: "rim", width, height, rx });
    draw(element, "text", { class: "title", x: width / 2, y: HEAD / 2 }, title);
    rows.forEach(([name, label, whole], at) => {
      const row = draw(element, "text", { x: 10, y: HEAD + 3 + (at + 0.5) * ROW });
      if (whole && whole !== label) row.dataset.whole = whole;
      if (name) draw(row, "tspan", {}, name);
      else row.classList.add("reason");
      row.append(` ${label}`);
    });
    if (link) return;
    this.places[index] = { element, x: band.left + x, y: band.top + y, edges: [] };
    for (const name in this.marks) element.classList.toggle(name, this.marks[name].has(index));
  }

  look(changes = {}) {
    const { x, y, zoom } = Object.assign(this.camera, changes);
    const { clientWidth: width, clientHeight: height } = this.svg;
    const shift = `translate(${width / 2 - x * zoom} ${height / 2 - y * zoom})`;
    this.world.setAttribute("transform", `${shift} scale(${zoom})`);
    this.world.classList.toggle("far", zoom < ZOOM.withoutText);
    for (const band of this.bands) {
      const distance = Math.abs(band.top + band.height / 2 - y);
      band.element.style.display = distance < band.height / 2 + height / zoom ? "" : "none";
    }
  }

  move(changes) {
    this.awaited = null;
    this.look(changes);
  }

  panBy(dx, dy) {
    const { x, y, zoom } = this.camera;
    this.move({ x: x + dx / zoom, y: y + dy / zoom });
  }

  /** The point at this offset from the middle stays where it is. */
  zoomBy(factor, { x: dx, y: dy } = { x: 0, y: 0 }) {
    const { x, y, zoom: old } = this.camera;
    const zoom = Math.max(this.whole().zoom / 2, Math.min(ZOOM.most, old * factor));
    this.move({ zoom, x: x + dx / old - dx / zoom, y: y + dy / old - dy / zoom });
  }

  whole() {
    const left = Math.min(0, ...this.bands.map((band) => band.left));
    const right = Math.max(0, ...this.bands.map((band) => band.left + band.width));
    const bottom = Math.max(0, ...this.bands.map((band) => band.top + band.height));
    const room = (pixels, extent) => Math.max(pixels - 2 * MARGIN, MARGIN) / extent;
    const zoom = Math.min(
      1,
      room(this.svg.clientWidth, right - left),
      room(this.svg.clientHeight, bottom),
    );
    return { x: (left + right) / 2, y: bottom / 2, zoom };
  }

  top() {
    const band = this.bands[0];
    if (!band) return {};
    const reach = Math.max(this.svg.clientHeight / 2, Math.min(...band.shapes.map(({ y }) => y)));
    const visible = band.shapes.filter(({ y }) => y <= reach).map(({ x }) => x);
    const x = band.left + (Math.min(...visible) + Math.max(...visible)) / 2;
    return { x, y: this.svg.clientHeight / 2 - MARGIN, zoom: 1 };
  }

  /** A box that is not drawn yet is centred once it is, unless the camera moves before. */
  centre(index) {
    const place = this.places[index];
    const zoom = Math.max(this.camera.zoom, ZOOM.readable);
    if (place) this.move({ x: place.x, y: place.y, zoom });
    else this.awaited = index;
  }

  shows(index) {
    const { x, y, zoom } = this.camera;
    const [dx, dy] = [this.places[index]?.x - x, this.places[index]?.y - y];
    const { clientWidth: width, clientHeight: height } = this.svg;
    return Math.abs(dx) * zoom < width / 2 && Math.abs(dy) * zoom < height / 2;
  }

  middlemost() {
    const distance = ({ x, y }) => Math.hypot(x - this.camera.x, y - this.camera.y);
    const nearer = (best, place, at) => (distance(place) < distance(this.places[best]) ? at : best);
    return this.places.reduce(nearer, 0);
  }

  /** The boxes that stand for any of these ONNX nodes, those that do the main work first. */
  standingFor(nodes) {
    const found = new Set(nodes.flatMap((node) => this.byNode.get(keyOf(node)) ?? []));
    const weight = (index) => WEIGHTS[familyOf(this.boxes[index])] ?? 0;
    return [...found].sort((a, b) => weight(b) - weight(a));
  }

  /** Gives these boxes, and no others, a class, also those that are drawn later. */
  mark(name, indices) {
    for (const index of this.marks[name] ?? []) this.places[index]?.element.classList.remove(name);
    this.marks[name] = new Set(indices);
    for (const index of indices) this.places[index]?.element.classList.add(name);
  }

  select(index) {
    for (const edge of this.places[this.selected]?.edges ?? []) edge.classList.remove("lit");
    this.selected = index;
    this.mark("selected", [index]);
    for (const edge of this.places[index]?.edges ?? []) edge.classList.add("lit");
  }
}
