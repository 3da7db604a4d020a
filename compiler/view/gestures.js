// Mouse, touch and keys, as movements of a pane.

const CLICK_SLACK = { mouse: 4, touch: 10 };
const PAN_STEP = 80;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Where an event is, from the middle of the pane. */
function offsetOf({ clientX, clientY }, svg) {
  const { left, top, width, height } = svg.getBoundingClientRect();
  return { x: clientX - left - width / 2, y: clientY - top - height / 2 };
}

/** The middle of one or two pointers, and how far apart they are. */
function gripOf(pointers) {
  const [a, b = a] = pointers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, span: Math.hypot(a.x - b.x, a.y - b.y) };
}

function listenToPointers(pane) {
  const { svg } = pane;
  const pointers = new Map();
  let press = null; // for as long as it may still be a click

  svg.onwheel = (event) => {
    event.preventDefault();
    if (!event.ctrlKey && !event.metaKey) return pane.panBy(event.deltaX, event.deltaY);
    const factor = Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100);
    pane.zoomBy(factor, offsetOf(event, svg));
  };
  svg.onpointerdown = (event) => {
    if (event.button) return;
    press = pointers.size ? null : event;
    pointers.set(event.pointerId, offsetOf(event, svg));
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = gripOf(pointers);
    const after = gripOf(pointers.set(event.pointerId, offsetOf(event, svg)));
    pane.panBy(before.x - after.x, before.y - after.y);
    if (before.span && after.span) pane.zoomBy(after.span / before.span, after);
    const slack = CLICK_SLACK[event.pointerType] ?? CLICK_SLACK.touch;
    if (press && Math.hypot(event.x - press.x, event.y - press.y) > slack) press = null;
  };
  svg.onpointerup = svg.onpointercancel = (event) => pointers.delete(event.pointerId);
  // Not on pointerup: after a tap, the click would land on the panel that has just opened.
  svg.onclick = () => {
    if (!press) return;
    const box = press.target.closest(".box");
    pane.onSelect(pane, box && Number(box.dataset.index), box?.classList.contains("link"));
  };
}

function listenToKeys(pane) {
  const commands = {
    "+": pane.actions.in,
    "=": pane.actions.in,
    "-": pane.actions.out,
    0: pane.actions.fit,
    Home: pane.actions.top,
    Enter: () => pane.onSelect(pane, pane.selected ?? pane.middlemost(), true),
  };
  let choices = []; // the boxes that the last step up or down could have gone to

  function step([dx, dy]) {
    const here = pane.selected;
    if (dy) {
      const reached = dy > 0 ? pane.readers[here] : pane.sources[here];
      if (reached.length) choices = reached;
      return reached[0];
    }
    if (!choices.includes(here)) choices = pane.readers[pane.sources[here][0]] ?? [here];
    const across = choices.toSorted((a, b) => pane.places[a]?.x - pane.places[b]?.x);
    return across.at((across.indexOf(here) + dx) % across.length);
  }

  pane.svg.addEventListener("keydown", (event) => {
    const [arrow, command] = [ARROWS[event.key], commands[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || command)) return;
    event.preventDefault();
    const pans = pane.selected === null || event.shiftKey;
    if (command) command();
    else if (pans) pane.panBy(arrow[0] * PAN_STEP, arrow[1] * PAN_STEP);
    else pane.onSelect(pane, step(arrow) ?? pane.selected, true);
  });
}

/** Shows the whole of a label that is cut, while the pointer is over it. */
function listenForHover(tooltip) {
  document.onpointerover = ({ target, clientX, clientY }) => {
    const whole = target.closest("[data-whole]")?.dataset.whole;
    tooltip.hidden = !whole;
    if (!whole) return;
    tooltip.textContent = whole;
    tooltip.style.left = 0; // so that its width is its own
    tooltip.style.left = `${Math.max(0, Math.min(clientX, innerWidth - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${Math.min(clientY + 16, innerHeight - tooltip.offsetHeight)}px`;
  };
}
