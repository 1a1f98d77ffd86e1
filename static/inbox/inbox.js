// Choosing several proposals in the inbox. A tick stands for one digest, so a ticked row stays as it was listed.
import { on } from "../js/dom.js";

const BOX = "[data-choice]";
const bar = document.getElementById("bulk");
const everything = document.getElementById("choose-all");
const STORAGE_KEY = `inbox-ticks-${bar.dataset.user}`;
/** The row of each ticked box, by the box's value: the proposal's id and digest. */
const ticked = new Map();
/** For a ticked row that is out of date, the row that the server now lists in its place, if any. */
const successors = new WeakMap();
let lastFocusedId = "";

const boxes = () => [...document.querySelectorAll(`${BOX}:enabled`)];

function updateBar() {
  const count = ticked.size;
  const proposals = count === 1 ? "1 proposal" : `${count} proposals`;
  bar.hidden = !boxes().length;
  bar.toggleAttribute("data-chosen", count > 0);
  everything.checked = count > 0 && count === boxes().length;
  everything.indeterminate = count > 0 && !everything.checked;
  document.getElementById("chosen-count").textContent = count ? `${count} chosen` : "";
  for (const button of bar.querySelectorAll("button")) button.disabled = !count;
  for (const form of bar.querySelectorAll("[data-question]")) form.dataset.confirm = form.dataset.question.replace("{}", proposals);
  for (const place of document.querySelectorAll("[data-chosen-proposals]")) place.textContent = proposals;
  document.getElementById("bulk-commit").hidden = ![...ticked.values()].some((row) => "folder" in row.dataset);
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...ticked.keys()]));
}

function setTick(box, isOn) {
  const row = box.closest(".list-item");
  box.checked = isOn;
  if (isOn) return void ticked.set(box.value, row);
  ticked.delete(box.value);
  if (!successors.has(row)) return;
  const successor = successors.get(row);
  const hadFocus = row.contains(document.activeElement);
  const neighbour = successor ?? row.nextElementSibling ?? row.previousElementSibling;
  successor ? row.replaceWith(successor) : row.remove();
  if (hadFocus) neighbour?.querySelector(".list-title").focus();
}

/** After a live refresh, tick the rows that list the same digest, and put the other ticked rows back. */
function restoreTicks() {
  for (const [value, row] of ticked) {
    if (row.isConnected) continue;
    const fresh = document.getElementById(row.id);
    const box = fresh?.querySelector(`${BOX}:enabled`);
    if (box?.value === value) {
      setTick(box, true);
      continue;
    }
    successors.set(row, fresh);
    const note = row.querySelector("[data-outdated]");
    note.hidden = false;
    note.textContent = fresh ? "It has changed since you ticked it. Untick it to see it as it is now." : "It has changed since you ticked it, and has left this list. Untick it.";
    fresh ? fresh.replaceWith(row) : document.getElementById("proposals").prepend(row);
    const focused = document.getElementById(lastFocusedId);
    if (document.activeElement === document.body && row.contains(focused)) focused.focus({ preventScroll: true });
  }
  updateBar();
}

on("change", BOX, (box) => {
  setTick(box, box.checked);
  updateBar();
});
everything.addEventListener("change", () => {
  for (const box of boxes()) setTick(box, everything.checked);
  updateBar();
});
on("formdata", "form[data-bulk]", (_, event) => {
  for (const box of boxes()) if (ticked.has(box.value)) event.formData.append("chosen", box.value);
});
on("formdata", "form[data-returns]", (_, event) => event.formData.set("back", location.search.slice(1)));
document.addEventListener("focusin", (event) => (lastFocusedId = event.target.id));
document.addEventListener("live:updated", restoreTicks);

// Ticks outlast a visit to a proposal's page, and end with the decision.
const kept = document.getElementById("results") ? [] : JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]");
for (const box of boxes()) setTick(box, kept.includes(box.value));
updateBar();
