// What a person presses is what they read. A button that has just appeared or moved may have come under a pointer that
// was aimed at something else, so it takes no click until it has stood still for a moment. The keyboard is not held
// up: it presses what has the focus, wherever that is.

const STILL_MS = 500;
const NOTICED_PX = 6;

const places = new WeakMap();
let frame;

export function steady(button) {
  button.classList.add("steady");
  button.ariaDisabled = "true";
  return button;
}

function measure(button) {
  const { x, y: top } = button.getBoundingClientRect();
  // Only the person scrolls the page. A chat also scrolls by itself, so that counts as a move.
  const y = top + (button.closest("main")?.scrollTop ?? 0);
  const last = places.get(button);
  if (last && Math.hypot(x - last.x, y - last.y) < NOTICED_PX) return;
  clearTimeout(last?.timer);
  button.ariaDisabled = "true";
  places.set(button, { x, y, timer: setTimeout(() => (button.ariaDisabled = null), STILL_MS) });
}

function measureSoon() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    document.querySelectorAll(".steady").forEach(measure);
  });
}

/** `onRefused` is called for each click that was not taken. */
export function watchButtons(onRefused) {
  const changes = { subtree: true, childList: true, characterData: true, attributes: true };
  new MutationObserver(measureSoon).observe(document.body, changes);
  for (const type of ["scroll", "resize", "input"]) addEventListener(type, measureSoon, true);

  function onclick(event) {
    const button = event.target.closest(".steady");
    if (!button || event.detail === 0) return;
    measure(button);
    if (!button.ariaDisabled) return;
    event.preventDefault();
    event.stopPropagation();
    onRefused();
  }

  addEventListener("click", onclick, true);
}
