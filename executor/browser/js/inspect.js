// Where an element is, and whether a click on it can go ahead without waiting for it to settle.
(element) => {
  const box = element.getBoundingClientRect();
  const hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  const moving = document
    .getAnimations()
    .some((animation) => animation.playState === "running" && animation.effect?.target?.contains(element));
  const whole = box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
  const control = element.closest("label")?.control ?? element;
  return {
    box: { x: box.x + scrollX, y: box.y + scrollY, width: box.width, height: box.height },
    ready:
      whole &&
      !moving &&
      element.contains(hit) &&
      element.getClientRects().length === 1 &&
      !control.closest(":disabled, [aria-disabled=true]"),
    password: control.type === "password",
    framed: window !== top,
  };
};
