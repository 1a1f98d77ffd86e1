// Scrolls an element or, given the root, the window or else its largest scrolling area. Says whether it moved.
(element, [left, top]) => {
  const moves = (one) => {
    const was = [one.scrollLeft, one.scrollTop];
    one.scrollBy({ left, top, behavior: "instant" });
    return one.scrollLeft !== was[0] || one.scrollTop !== was[1];
  };
  if (element !== document.documentElement) return moves(element);
  const root = document.scrollingElement ?? element;
  const roomy = (one) => (top && one.scrollHeight > one.clientHeight) || (left && one.scrollWidth > one.clientWidth);
  if (roomy(root)) return moves(root);
  const area = (one) => one.clientWidth * one.clientHeight;
  const [largest] = [...document.querySelectorAll("*")]
    .filter((one) => roomy(one) && /auto|scroll/.test(getComputedStyle(one).overflow))
    .sort((a, b) => area(b) - area(a));
  return Boolean(largest) && moves(largest);
};
