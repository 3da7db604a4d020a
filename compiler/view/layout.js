// Where boxes and edges go. dagre lays out bands of a few hundred boxes, which are then stacked:
// its time grows faster than the graph, and most of all with long edges.

const BAND = { least: 120, most: 260 };
const LONGEST_EDGE = 48; // in ranks; a longer one is drawn as a link beside its reader
const BAND_GAP = 8;
const HEAD = 24;
const ROW = 16;
const MOST_ROWS = 4;
const NOTE = { letters: 40, lines: 5 };

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text, font = "11px") {
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const wired = (box) => box.operands.filter(({ source }) => source !== undefined);

/** The first lines of a text, broken between words. */
function wrap(text) {
  const line = new RegExp(`\\S.{0,${NOTE.letters - 1}}(?=\\s|$)|\\S{${NOTE.letters}}`, "g");
  const lines = text.match(line) ?? [];
  return lines.length > NOTE.lines ? [...lines.slice(0, NOTE.lines - 1), "…"] : lines;
}

function shapeOf(index, title, { rows = [], refused = [], link = false }) {
  title = shorten(title, 36);
  rows = rows.slice(0, MOST_ROWS).map(({ name, label }) => [name, shorten(label, 28), label]);
  rows.push(...wrap(refused.join("\n")).map((line) => ["", line]));
  const widths = rows.map(([name, label]) => textWidth(`${name} ${label}`));
  widths.push(textWidth(title, "600 12px"));
  const height = HEAD + (rows.length && rows.length * ROW + 6);
  return { index, title, rows, link, width: Math.max(...widths, 36) + 20, height };
}

/** Tells whether an edge is long, wherever the layout may put the boxes at its ends. */
function longEdges(boxes) {
  const [depth, height] = [boxes.map(() => 0), boxes.map(() => 0)];
  for (let at = 0; at < boxes.length; at++) {
    for (const { source } of wired(boxes[at])) depth[at] = Math.max(depth[at], depth[source] + 1);
  }
  for (let at = boxes.length - 1; at >= 0; at--) {
    for (const { source } of wired(boxes[at])) {
      height[source] = Math.max(height[source], height[at] + 1);
    }
  }
  return (from, to) => Math.min(depth[to] - depth[from], height[from] - height[to]) > LONGEST_EDGE;
}

/** The [start, end) of each band. They end where the fewest edges cross. */
function* bandRanges(boxes, isLong) {
  const crossing = new Int32Array(boxes.length + 1);
  boxes.forEach((box, at) => {
    for (const { source } of wired(box).filter(({ source }) => !isLong(source, at))) {
      crossing[source + 1] += 1;
      crossing[at + 1] -= 1;
    }
  });
  for (let at = 1; at < crossing.length; at++) crossing[at] += crossing[at - 1];
  for (let start = 0, end; start < boxes.length; start = end) {
    end = boxes.length;
    if (end - start > BAND.most) {
      const counts = crossing.subarray(start + BAND.least, start + BAND.most);
      end = start + BAND.least + counts.lastIndexOf(Math.min(...counts));
    }
    yield [start, end];
  }
}

function layOutBand(boxes, start, end, isLong) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: 22, edgesep: 14, ranksep: 22 });
  const entering = [];
  for (let to = start; to < end; to++) {
    const constants = boxes[to].operands.filter(({ source }) => source === undefined);
    graph.setNode(`${to}`, shapeOf(to, boxes[to].title, { rows: constants, refused: boxes[to].refused }));
    wired(boxes[to]).forEach(({ source: from, label, type }, slot) => {
      const text = shorten(label, 40);
      const edge = { from, to, text, width: textWidth(text), height: 12, labeloffset: 6 };
      if (text.includes("…")) edge.whole = type;
      let tail = `${from}`;
      if (from === start - 1 && !isLong(from, to)) {
        tail = "entry";
        graph.setNode(tail, { width: 1, height: 1 });
        entering.push(edge);
      } else if (from < start || isLong(from, to)) {
        tail = `link ${from} ${to}`;
        graph.setNode(tail, shapeOf(from, `↑ ${boxes[from].title}`, { link: true }));
      }
      graph.setEdge(tail, `${to}`, edge, `${slot}`);
    });
  }
  dagre.layout(graph);
  return {
    shapes: graph
      .nodes()
      .filter((name) => name !== "entry")
      .map((name) => graph.node(name)),
    edges: graph.edges().map((name) => graph.edge(name)),
    entry: graph.node("entry"),
    entering,
    width: graph.graph().width,
    height: graph.graph().height,
  };
}

/** The bands in order, each with its `left` and `top`. What is in one is placed relative to it. */
function* layOut(boxes) {
  const isLong = longEdges(boxes);
  let exit = { x: 0, y: 0 };
  let top = 0;
  for (const [start, end] of bandRanges(boxes, isLong)) {
    const band = layOutBand(boxes, start, end, isLong);
    band.top = top;
    band.left = exit.x - (band.entry?.x ?? band.width / 2);
    for (const { points } of band.entering) {
      points.unshift({ x: exit.x - band.left, y: exit.y - band.top });
    }
    const last = band.shapes.find(({ index, link }) => index === end - 1 && !link);
    exit = { x: band.left + last.x, y: band.top + last.y + last.height / 2 };
    top += band.height + BAND_GAP;
    yield band;
  }
}
