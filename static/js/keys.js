// Keyboard shortcuts. [data-key] names the key, or two keys in a row, that presses or focuses an element.
// With [data-key-confirm], the key asks first, so that a stray one never decides anything.
// [data-row-key] does the same within the row of a list that has the focus.
import { confirmed } from "./controls.js";

const STEPS = { j: 1, k: -1 };
let previous = "";

const bound = (keys) => document.querySelector(`[data-key="${CSS.escape(keys)}"]:not(:disabled)`);
const boundInRow = (key) => document.activeElement.closest(".list-item")?.querySelector(`[data-row-key="${CSS.escape(key)}"]`);

function step(direction) {
  const stops = [...document.querySelectorAll("a.list-title, [data-stop]")];
  // From inside a file or a row, count from its own stop.
  const focused = document.activeElement;
  const here = stops.findLastIndex((stop) => stop === focused || stop.closest(".file-box, .list-item")?.contains(focused));
  const next = stops[here < 0 ? Math.max(0, stops.findIndex((stop) => stop.getBoundingClientRect().top >= 0)) : here + direction];
  next?.focus();
  if (next?.matches("[data-stop]")) next.parentElement.scrollIntoView();
}

async function press(element) {
  if (element.matches("input:not([type=checkbox]), textarea")) return element.focus();
  const question = element.dataset.keyConfirm;
  if (!question || (await confirmed(question, element.textContent))) element.click();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) {
    return target.form?.requestSubmit();
  }
  const typing = target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const element = bound(`${previous} ${key}`) ?? boundInRow(key) ?? bound(key);
  previous = key;
  if (element) {
    event.preventDefault();
    press(element);
  } else if (key in STEPS) {
    step(STEPS[key]);
  }
});
