// Where an element is, and whether it can be used at once, without watching it settle.
// With `select`, a plain text field that is ready also gets the focus, with its text selected.
(element, select) => {
  const box = element.getBoundingClientRect();
  const centre = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  const control = element.closest("label")?.control ?? element;
  const moving = document
    .getAnimations()
    .some((animation) => animation.playState === "running" && animation.effect?.target?.contains(element));
  const ready =
    window === top &&
    !moving &&
    box.top >= 0 &&
    box.left >= 0 &&
    box.bottom <= innerHeight &&
    box.right <= innerWidth &&
    element.contains(document.elementFromPoint(centre.x, centre.y)) &&
    element.getClientRects().length === 1 &&
    !control.closest(":disabled, [aria-disabled=true]");
  const plainField =
    element.matches("input, textarea") &&
    /^(text|textarea|email|password|search|tel|url)$/.test(element.type) &&
    !element.readOnly;
  const { scrollLeft = 0, scrollTop = 0 } = document.scrollingElement ?? {};
  const place = { x: box.x + scrollLeft, y: box.y + scrollTop, width: box.width, height: box.height };
  const selecting = Boolean(select) && ready && plainField;
  if (selecting) {
    element.focus();
    element.select();
  }
  return {
    box: window === top ? place : null,
    centre: ready ? centre : null,
    selected: selecting && document.activeElement === element,
    password: control.type === "password",
  };
};
