// The drop-down or the frame at a point of the window, or null. A list box needs no help, and is left out.
([x, y]) => {
  const roots = window[Symbol.for("ricefactor.roots")];
  let hit = document.elementFromPoint(x, y);
  for (let inner; (inner = (roots?.get(hit) ?? hit?.shadowRoot)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
  if (hit?.matches("iframe, frame")) return hit;
  const select = hit?.closest("select");
  return select && !select.multiple && select.size <= 1 && !select.matches(":disabled") ? select : null;
};
