// The page: its panes, and what is selected in them.

const [panel, search, sides, refused] = ["aside", "#search", "nav", "#refused"].map((selector) =>
  document.querySelector(selector),
);
const pictures = JSON.parse(document.querySelector("#data").textContent);
const panes = pictures.map((picture) => new Pane(picture, document.querySelector("main"), select));
const values = new Map(pictures[0].values.map(([node, names]) => [keyOf(node), names]));
const valuesOf = (node) => values.get(keyOf(node)) ?? [];
let front = panes[0]; // the one in use, and the only one that a narrow screen shows

function bringToFront(pane) {
  front = pane;
  panes.forEach((each, at) => {
    each.section.classList.toggle("behind", each !== pane);
    sides.children[at].ariaPressed = each === pane;
  });
}

function openPanel(heading, content) {
  panel.querySelector("h2").textContent = heading;
  panel.querySelector("#details").replaceChildren(make("div", ...content));
  panel.hidden = false;
  panel.scrollTop = 0;
}

function closePanel() {
  if (panel.contains(document.activeElement)) front.svg.focus();
  select(front, null);
}

/** The box of `other` that a box became or came from; or else that of the nearest one after it. */
function counterpart(pane, index, other) {
  const reached = new Set([index]);
  for (const at of reached) {
    const [found] = other.standingFor(pane.boxes[at].nodes);
    if (found !== undefined) return found;
    for (const reader of pane.readers[at]) reached.add(reader);
  }
}

function select(pane, index, centre) {
  const box = pane.boxes[index];
  bringToFront(pane);
  if (box) openPanel(box.op ?? box.title, describeBox(pane, index));
  else panel.hidden = true;
  for (const each of panes) {
    each.select(box && each === pane ? index : null);
    each.mark("related", box ? each.standingFor(box.nodes) : []);
    if (box && each !== pane) each.centre(counterpart(pane, index, each));
  }
  if (box && (centre || !pane.shows(index))) pane.centre(index); // the panel may have hidden it
}

for (const pane of panes) {
  const onclick = () => bringToFront(pane);
  sides.append(Object.assign(make("button", pane.title), { onclick }));
  pane.svg.addEventListener("focus", onclick);
}
sides.hidden = panes.length < 2;
bringToFront(front);

if (front.refusals.length) {
  refused.hidden = false;
  refused.textContent = `Refused: ${front.refusals.length}`;
  refused.onclick = () => openPanel("The pipeline refuses this model", describeRefusals(front));
  refused.click();
  front.centre(front.boxes.findIndex((box) => box.refused));
}

document.querySelector("#close").onclick = closePanel;
document.onkeydown = (event) => {
  if (event.key === "Escape") closePanel();
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.select();
  }
};
listenToSearch(search, document.querySelector("#found"));
listenForHover(document.querySelector("#tooltip"));

Promise.all(panes.map((pane) => pane.drawAll())).then(() => {
  document.body.dataset.ready = "true";
});
