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
const ZOOM = { most: 3, readable: 0.8, withoutText: 0.35, step: 1.4 };
const MARGIN = 30;
const CLICK_SLACK = 4;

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

class Pane {
  bands = [];
  places = []; // by box: its element, its centre and its edges
  camera = { x: 0, y: 0, zoom: 1 }; // the point in the middle of the pane

  constructor({ title, boxes }, parent, onSelect) {
    Object.assign(this, { title, boxes, onSelect });
    const section = document.querySelector("#pane").content.firstElementChild.cloneNode(true);
    const count = boxes.filter((box) => box.op).length;
    section.querySelector("h2").textContent = title;
    section.querySelector(".count").textContent = `${count} ${count === 1 ? "op" : "ops"}`;
    this.svg = section.querySelector("svg");
    this.world = section.querySelector(".world");
    const actions = {
      in: () => this.zoomBy(ZOOM.step),
      out: () => this.zoomBy(1 / ZOOM.step),
      fit: () => this.fit(),
      top: () => this.toTop(),
    };
    for (const button of section.querySelectorAll("button")) {
      button.onclick = actions[button.dataset.action];
    }
    parent.append(section);
    this.listen();
    new ResizeObserver(() => this.look()).observe(this.svg);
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
      if (this.bands.push(band) === 1) this.toTop();
      this.look();
      await new Promise((resolve) => setTimeout(resolve));
    }
  }

  drawEdge(band, { points, text, x, y, width }) {
    const path = draw(band.element, "path", { class: "edge", d: curve(points) });
    draw(band.element, "text", { class: "sizes", x: x - width / 2, y }, text);
    return path;
  }

  drawBox(band, { index, title, rows, link, x, y, width, height }) {
    const box = this.boxes[index];
    const family =
      box.kind === "op" ? FAMILIES.find(([, is]) => is.test(box.title))?.[0] : box.kind;
    const element = draw(band.element, "g", {
      class: `box ${link ? "link" : (family ?? "")} ${box.inside ? "inside" : ""}`,
      transform: `translate(${x - width / 2} ${y - height / 2})`,
      "data-index": index,
    });
    const rx = box.op && !link ? 5 : HEAD / 2;
    if (rows.length) draw(element, "rect", { class: "body", width, height, rx });
    draw(element, "rect", { class: "head", width, height: HEAD, rx });
    if (rows.length) draw(element, "rect", { class: "head", y: HEAD / 2, width, height: HEAD / 2 });
    draw(element, "rect", { class: "rim", width, height, rx });
    draw(element, "text", { class: "title", x: width / 2, y: HEAD / 2 }, title);
    rows.forEach(([name, label], at) => {
      const row = draw(element, "text", { x: 10, y: HEAD + 3 + (at + 0.5) * ROW });
      draw(row, "tspan", {}, name);
      row.append(` ${label}`);
    });
    if (!link) this.places[index] = { element, x: band.left + x, y: band.top + y, edges: [] };
  }

  listen() {
    this.svg.onwheel = (event) => {
      event.preventDefault();
      if (!event.ctrlKey && !event.metaKey) return this.panBy(event.deltaX, event.deltaY);
      const { left, top, width, height } = this.svg.getBoundingClientRect();
      const factor = Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100);
      this.zoomBy(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
    };
    this.svg.onpointerdown = (down) => {
      let last = down;
      this.svg.setPointerCapture(down.pointerId);
      this.svg.onpointermove = (move) => {
        this.panBy(last.clientX - move.clientX, last.clientY - move.clientY);
        last = move;
      };
      this.svg.onlostpointercapture = () => {
        this.svg.onpointermove = null;
        if (Math.hypot(last.clientX - down.clientX, last.clientY - down.clientY) > CLICK_SLACK)
          return;
        const box = down.target.closest(".box");
        this.onSelect(this, box && Number(box.dataset.index), box?.classList.contains("link"));
      };
    };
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

  panBy(dx, dy) {
    const { x, y, zoom } = this.camera;
    this.look({ x: x + dx / zoom, y: y + dy / zoom });
  }

  /** The point at this offset from the middle stays where it is. */
  zoomBy(factor, dx = 0, dy = 0) {
    const { x, y, zoom: old } = this.camera;
    const zoom = Math.max(this.whole().zoom / 2, Math.min(ZOOM.most, old * factor));
    this.look({ zoom, x: x + dx / old - dx / zoom, y: y + dy / old - dy / zoom });
  }

  whole() {
    const left = Math.min(0, ...this.bands.map((band) => band.left));
    const right = Math.max(0, ...this.bands.map((band) => band.left + band.width));
    const bottom = Math.max(0, ...this.bands.map((band) => band.top + band.height));
    const room = (pixels, extent) => (pixels - 2 * MARGIN) / extent;
    const zoom = Math.min(
      1,
      room(this.svg.clientWidth, right - left),
      room(this.svg.clientHeight, bottom),
    );
    return { x: (left + right) / 2, y: bottom / 2, zoom };
  }

  fit() {
    this.look(this.whole());
  }

  toTop() {
    const band = this.bands[0];
    if (!band) return;
    const visible = band.shapes.filter(({ y }) => y < this.svg.clientHeight / 2).map(({ x }) => x);
    const x = band.left + (Math.min(...visible) + Math.max(...visible)) / 2;
    this.look({ x, y: this.svg.clientHeight / 2 - MARGIN, zoom: 1 });
  }

  centre(index) {
    if (!this.places[index]) return;
    const { x, y } = this.places[index];
    this.look({ x, y, zoom: Math.max(this.camera.zoom, ZOOM.readable) });
  }

  /** Gives these boxes, and no others, a class. */
  mark(name, indices) {
    for (const element of this.world.querySelectorAll(`.${name}`)) element.classList.remove(name);
    for (const index of indices) this.places[index]?.element.classList.add(name);
  }

  select(index) {
    this.mark("selected", [index]);
    this.mark("lit", []);
    for (const edge of this.places[index]?.edges ?? []) edge.classList.add("lit");
  }
}
