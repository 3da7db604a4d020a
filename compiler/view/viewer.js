// The page: selecting, the details of a box, and search. Names are only ever set as text.

const MOST_LISTED = 60;
const details = document.querySelector("aside");
const search = document.querySelector("#search");
const panes = JSON.parse(document.querySelector("#data").textContent).map(
  (picture) => new Pane(picture, document.querySelector("main"), select),
);

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function link(pane, index, text) {
  const onclick = (event) => {
    event.preventDefault();
    select(pane, index, true);
  };
  return Object.assign(make("a", text), { href: "#", onclick });
}

function table(heading, rows) {
  const cells = rows
    .slice(0, MOST_LISTED)
    .flatMap(([name, ...value]) => [make("dt", name), make("dd", ...value)]);
  const rest =
    rows.length > MOST_LISTED ? [make("p", `and ${rows.length - MOST_LISTED} more`)] : [];
  return rows.length ? [make("h3", heading), make("dl", ...cells), ...rest] : [];
}

const indicesOf = (pane, test) => pane.boxes.flatMap((box, index) => (test(box) ? [index] : []));

/** Equal for boxes that stand for the same ONNX node or port. */
const originOf = (box) => JSON.stringify(box.origin ?? (box.op ? null : box.kind + box.title));

function relatives(pane, box) {
  const origin = originOf(box);
  return origin === "null" ? [] : indicesOf(pane, (other) => originOf(other) === origin);
}

/** For a node that left nothing in the other pane: what the nearest one after it became. */
function nearest(pane, index, other) {
  const origins = new Map(other.boxes.map((box, at) => [originOf(box), at]).reverse());
  const reached = new Set([index]);
  for (let at = index + 1; at < pane.boxes.length; at++) {
    const box = pane.boxes[at];
    if (!box.operands.some(({ source }) => reached.has(source))) continue;
    if (originOf(box) !== "null" && origins.has(originOf(box))) return origins.get(originOf(box));
    reached.add(at);
  }
}

function select(pane, index, centre) {
  const box = pane.boxes[index];
  details.hidden = !box;
  for (const each of panes) {
    const related = box ? relatives(each, box) : [];
    each.select(each === pane ? index : null);
    each.mark("related", related);
    if (box && each !== pane) each.centre(related[0] ?? nearest(pane, index, each));
  }
  if (box) details.replaceChildren(...describe(pane, box, index));
  if (centre) pane.centre(index);
}

function describe(pane, box, index) {
  const operands = box.operands.map(({ name, type, source, values }) =>
    source === undefined
      ? [name, type, values ? `\n${values}` : ""]
      : [name, type && `${type}\n`, "from ", link(pane, source, pane.boxes[source].title)],
  );
  const readers = indicesOf(pane, (other) => other.operands.some(({ source }) => source === index));
  const listed = (where, indices) =>
    indices.map((at) => [
      link(where, at, where.boxes[at].title),
      where.boxes[at].results.join("\n"),
    ]);
  const counterparts = panes
    .filter((other) => other !== pane)
    .flatMap((other) => {
      const rows = listed(other, relatives(other, box));
      const none = make(
        "p",
        "This node was folded away or fused with another. That side shows what follows it.",
      );
      return rows.length
        ? table(other.title, rows)
        : box.origin
          ? [make("h3", other.title), none]
          : [];
    });
  return [
    make("h2", box.op ?? box.title),
    make("p", box.inside ? `in ${box.inside}` : box.op ? "" : box.kind),
    ...table(
      "ONNX node",
      box.origin
        ? [
            ["name", box.origin[0]],
            ["op type", box.origin[1]],
          ]
        : [],
    ),
    ...table("Attributes", box.attributes ?? []),
    ...table("Operands", operands),
    ...table(
      "Results",
      box.results.map((type, at) => [`${at}`, type]),
    ),
    ...table("Read by", listed(pane, readers)),
    ...counterparts,
  ];
}

let found = [];
let current = 0;

function show(position) {
  current = (position + found.length) % found.length || 0;
  const count = found.length
    ? `${current + 1} of ${found.length} (Enter for the next)`
    : "no match";
  document.querySelector("#found").value = search.value.trim() && count;
  if (found.length) select(...found[current], true);
}

search.oninput = () => {
  const words = search.value.trim().toLowerCase();
  const matches = (box) =>
    words &&
    [box.title, box.op ?? "", ...(box.origin ?? [])].some((text) =>
      text.toLowerCase().includes(words),
    );
  found = panes.flatMap((pane) => {
    const indices = indicesOf(pane, matches);
    pane.mark("found", indices);
    return indices.map((index) => [pane, index]);
  });
  show(0);
};

search.onkeydown = ({ key, shiftKey }) => {
  if (key === "Enter") show(current + (shiftKey ? -1 : 1));
};

document.onkeydown = (event) => {
  if (event.key === "Escape") select(panes[0], null);
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.select();
  }
};

Promise.all(panes.map((pane) => pane.drawAll())).then(() => {
  document.body.dataset.ready = "true";
});
