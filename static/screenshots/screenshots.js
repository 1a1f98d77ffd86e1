// Picking screenshots to compare, the before-and-after slider, and drawing a note's rectangle.
import { each, on } from "../js/dom.js";
import { refresh } from "../js/live.js";

const SMALLEST_NOTE = 6;
const clamp = (value, most) => Math.max(0, Math.min(most, value));

// A step taken in another process, such as the command line, does not wake this page's socket.
setInterval(() => document.querySelector("[data-busy]") && refresh(), 2000);

// The ticks are kept in the tab's storage, so that two screenshots can come from different searches and pages.
const picked = () => JSON.parse(sessionStorage.getItem("picked-shots")) ?? [];
function pick(keys) {
  sessionStorage.setItem("picked-shots", JSON.stringify(keys));
  showPicked();
}

function showPicked() {
  const bar = document.getElementById("compare");
  if (!bar) return;
  const keys = picked();
  const count = keys.length;
  for (const box of document.querySelectorAll(".shot-pick input")) box.checked = keys.includes(box.value);
  const fields = keys.map((value) => Object.assign(document.createElement("input"), { type: "hidden", name: "shot", value }));
  bar.querySelector("[data-picked]").replaceChildren(...fields);
  bar.hidden = !count;
  bar.querySelector("[role=status]").textContent = count === 1 ? "Tick one more" : `${count} ticked`;
  bar.querySelector(".primary").disabled = count !== 2;
}
on("change", ".shot-pick input", ({ value, checked }) => pick([...picked().filter((key) => key !== value), ...(checked ? [value] : [])]));
on("reset", "#compare", () => pick([]));
document.addEventListener("live:updated", showPicked);
addEventListener("pageshow", showPicked);

/** Call move(event) from a press on the element until its release, and then end(). */
function onDrag(element, { start = () => {}, move, end = () => {} }) {
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    event.preventDefault();
    element.setPointerCapture(event.pointerId);
    start(event);
    move(event);
  });
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && move(event));
  element.addEventListener("pointerup", end);
}

each("[data-slider]", (slider) => {
  const range = slider.querySelector("[type=range]");
  const stage = slider.querySelector(".slider-stage");
  const show = () => slider.style.setProperty("--position", `${range.value}%`);
  range.addEventListener("input", show);
  onDrag(stage, {
    move(event) {
      const box = stage.getBoundingClientRect();
      range.value = (100 * (event.clientX - box.left)) / box.width;
      show();
    },
  });
});

each("[data-annotatable]", (canvas) => {
  const dialog = document.getElementById("annotate");
  const draft = canvas.querySelector(".draft");
  const size = canvas.viewBox.baseVal;
  const pixel = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
    return { x: Math.round(clamp(point.x, size.width)), y: Math.round(clamp(point.y, size.height)) };
  };
  let from;
  let area;
  const draw = (rectangle) => {
    area = rectangle;
    for (const [name, value] of Object.entries(rectangle)) draft.setAttribute(name, value);
  };
  const clear = () => draw({ width: 0, height: 0 });
  dialog.addEventListener("close", clear);
  canvas.addEventListener("pointercancel", clear);
  onDrag(canvas, {
    start: (event) => (from = pixel(event)),
    move(event) {
      const to = pixel(event);
      const corner = { x: Math.min(from.x, to.x), y: Math.min(from.y, to.y) };
      draw({ ...corner, width: Math.abs(to.x - from.x), height: Math.abs(to.y - from.y) });
    },
    end() {
      if (!area || Math.min(area.width, area.height) < SMALLEST_NOTE) return clear();
      for (const [name, value] of Object.entries(area)) dialog.querySelector(`[name=${name}]`).value = value;
      dialog.showModal();
    },
  });
});
