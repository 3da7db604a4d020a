// Search. It reads the data and not the drawing, so it works before a large graph is laid out.

const namesOf = (box) =>
  [box.title, box.op ?? "", ...box.nodes.flatMap((node) => [...node, ...valuesOf(node)])].map(
    (name) => name.toLowerCase(),
  );

function listenToSearch(field, count) {
  let found = [];
  let current = 0;

  function show(position) {
    current = (position + found.length) % found.length || 0;
    const text = found.length ? `${current + 1} of ${found.length}` : "no match";
    count.value = field.value.trim() && text;
    if (found.length) select(found[current].pane, found[current].index, true);
  }

  field.oninput = () => {
    const words = field.value.trim().toLowerCase();
    const matches = (box) => words && namesOf(box).some((name) => name.includes(words));
    // A port of that very name comes first, then the ops with one, then the rest.
    const rank = (box) => (namesOf(box).includes(words) ? (box.op ? 1 : 0) : 2);
    found = panes.flatMap((pane) => {
      const indices = pane.boxes.flatMap((box, index) => (matches(box) ? [index] : []));
      pane.mark("found", indices);
      return indices.map((index) => ({ pane, index, rank: rank(pane.boxes[index]) }));
    });
    found.sort((a, b) => a.rank - b.rank);
    show(0);
  };
  field.onkeydown = ({ key, shiftKey }) => {
    if (key === "Enter") show(current + (shiftKey ? -1 : 1));
  };
  if (field.value) field.oninput(); // typed while the page was loading
}
