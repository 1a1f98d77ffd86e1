// Tells the stylesheet how tall the sticky decision bar is, so that file headers stick just below it.
const bar = document.querySelector(".decision-bar");

new ResizeObserver(() => {
  const height = getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0;
  document.documentElement.style.setProperty("--bar", `${height}px`);
}).observe(bar);
