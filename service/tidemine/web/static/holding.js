// A panel stands still while someone aims at it, tabs through it or has text selected in it.

const AIM_MILLISECONDS = 2000;
let aim = { target: null, time: 0 };

for (const type of ["pointermove", "pointerdown", "wheel"]) {
  addEventListener(type, ({ target }) => (aim = { target, time: performance.now() }), {
    passive: true,
  });
}

export function isInUse(panel) {
  const selection = getSelection();
  const isAimedAt = performance.now() - aim.time < AIM_MILLISECONDS && panel.contains(aim.target);
  return (
    isAimedAt ||
    panel.querySelector(".pick:focus-visible") !== null ||
    (!selection.isCollapsed && selection.containsNode(panel, true))
  );
}
