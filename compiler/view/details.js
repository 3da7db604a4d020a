// What the panel says of a box, or of a refusal. Names are only ever set as text.

function make(tag, ...children) {
  const element = document.createElement(tag);
  for (const child of children) element.append(child);
  return element;
}

function link(pane, index, text = pane.boxes[index].title) {
  const onclick = (event) => {
    event.preventDefault();
    select(pane, index, true);
    pane.svg.focus(); // this link is about to go
  };
  return Object.assign(make("a", text), { href: "#", onclick });
}

function table(heading, rows) {
  const list = make("dl");
  for (const [name, ...value] of rows) list.append(make("dt", name), make("dd", ...value));
  return rows.length ? [make("h3", heading), list] : [];
}

function quantizationOf({ quantized: [form, error] = [] }) {
  const rows = form ? [["form", form]] : [];
  return error == null ? rows : [...rows, ["error", error.toPrecision(3)]];
}

/** A row for each box: its op, and the node that it is named after. */
function listed(pane, indices) {
  return indices.map((index) => {
    const { op, kind, nodes } = pane.boxes[index];
    return [link(pane, index), op ? (nodes[0]?.[0] ?? "") : kind];
  });
}

const reasonOf = (text) => Object.assign(make("p", text), { className: "reason" });

function counterparts(box, other) {
  const rows = listed(other, other.standingFor(box.nodes));
  if (rows.length || !box.nodes.length) return table(other.title, rows);
  const why = "No op there stands for this: it was computed while compiling, or is not needed.";
  return [make("h3", other.title), make("p", `${why} That side shows what follows it.`)];
}

function describeBox(pane, index) {
  const box = pane.boxes[index];
  const operands = box.operands.map(({ name, type, source, values }) =>
    source === undefined
      ? [name, type, values ? `\n${values}` : ""]
      : [name, type && `${type}\n`, "from ", link(pane, source)],
  );
  const nodes = (box.op ? box.nodes : []).map((node) => {
    const gives = valuesOf(node).filter((name) => name !== node[0]);
    return [node[1] || "node", node[0], gives.length ? `\nvalues: ${gives.join(", ")}` : ""];
  });
  return [
    make("p", box.inside ? `in ${box.inside}` : box.op ? "" : box.kind),
    ...(box.refused ?? []).map(reasonOf),
    ...table(nodes.length > 1 ? `${nodes.length} ONNX nodes` : "ONNX node", nodes),
    ...table("Quantization", quantizationOf(box)),
    ...table("Attributes", box.attributes ?? []),
    ...table("Operands", operands),
    ...table("Results", Object.entries(box.results)),
    ...table("Read by", listed(pane, pane.readers[index])),
    ...panes.filter((other) => other !== pane).flatMap((other) => counterparts(box, other)),
  ];
}

function describeRefusals(pane) {
  return pane.refusals.flatMap(({ nodes, reason }) => {
    const rows = listed(pane, pane.standingFor(nodes));
    const names = rows.length ? rows : nodes.map(([name, type]) => [type, name]);
    return [...names.map(([op, name]) => make("h4", op, ` ${name}`)), reasonOf(reason)];
  });
}
