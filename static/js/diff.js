// Loads the parts of a long diff as they near the screen, expands context, and switches between the layouts.
import { each, on, remember } from "./dom.js";

const diff = document.getElementById("diff");
const loads = new Map();
// How many lines a press on "more" shows.
const CONTEXT = 20;
// How many lines are shown on either side of a commented line between the hunks.
const AROUND = 3;

/** Side by side, an unchanged line appears twice. The copy is made only when that layout is used. */
function addTwins(root) {
  if (!diff?.classList.contains("split")) return;
  for (const line of root.querySelectorAll(".line.same:not(.twin, .twin + *)")) {
    const twin = line.cloneNode(true);
    twin.querySelector(".thread")?.remove();
    twin.className = "line same twin";
    line.before(twin);
  }
}

/** A piece of one file, as `piece_of` serves it. */
export async function fetchLines(file, query) {
  const address = `${diff.dataset.parts}&file=${file.dataset.file}&${new URLSearchParams(query)}`;
  const response = await fetch(address, { redirect: "error" });
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

async function fetchPart(part) {
  const file = part.closest(".file");
  part.innerHTML = await fetchLines(file, { part: part.dataset.part, whole: file.dataset.expanded ?? "" });
  delete part.dataset.part;
  nearScreen.unobserve(part);
  addTwins(part);
  diff.dispatchEvent(new Event("diff:loaded"));
}

function offerRetry(part) {
  loads.delete(part);
  const retry = Object.assign(document.createElement("button"), {
    className: "button small danger",
    textContent: "These lines could not be loaded. Try again",
    onclick: () => load(part),
  });
  part.replaceChildren(retry);
}

function load(part) {
  if (!loads.has(part)) loads.set(part, fetchPart(part).catch(() => offerRetry(part)));
  return loads.get(part);
}

export const findFile = (path) => diff?.querySelector(`.file[data-path="${CSS.escape(path)}"]`);

/** The row of a line, if it is loaded. */
export function findLine({ path, side, line }) {
  return findFile(path)?.querySelector(`.line:not(.twin) > .gutter[data-${side}="${line}"]`)?.parentElement;
}

/** The row of a line, loading the part that holds it. */
export async function loadLine(place) {
  const parts = [...(findFile(place.path)?.querySelectorAll("[data-part]") ?? [])];
  const holder = parts.find((part) => Number(part.getAttribute(`data-last-${place.side}`)) >= place.line);
  if (holder && !findLine(place)) await load(holder);
  if (!findLine(place)) await showLine(place);
  return findLine(place);
}

/** What to add to a line's number in a gap, to get its number on the new side. */
const shiftIn = (gap, side) => (side === "old" ? Number(gap.dataset.shift) : 0);

/** Show a few lines around one that lies between the hunks, and leave the rest of the gap hidden. */
export async function showLine({ path, side, line }) {
  const gaps = [...(findFile(path)?.querySelectorAll("[data-from]:not([aria-busy])") ?? [])];
  const numberIn = (gap) => Number(line) + shiftIn(gap, side);
  const gap = gaps.find((each) => each.dataset.from <= numberIn(each) && numberIn(each) <= each.dataset.to);
  if (!gap) return;
  const [first, last] = [Number(gap.dataset.from), Number(gap.dataset.to)];
  const [from, to] = [Math.max(first, numberIn(gap) - AROUND), Math.min(last, numberIn(gap) + AROUND)];
  gap.setAttribute("aria-busy", "true");
  const html = await fetchLines(gap.closest(".file"), { from, to }).catch(() => "");
  gap.removeAttribute("aria-busy");
  if (!html || !gap.isConnected) return;
  const above = `<div class="hunk-header" data-from="${first}" data-to="${from - 1}" data-shift="${gap.dataset.shift}" data-above><span></span></div>`;
  gap.insertAdjacentHTML("beforebegin", (from > first ? above : "") + html);
  addTwins(gap.previousElementSibling);
  gap.querySelectorAll("[data-expand]").forEach((old) => old.remove());
  if (to < last) gap.dataset.from = to + 1;
  else if (gap.dataset.hunk) delete gap.dataset.from;
  else gap.remove();
  diff.dispatchEvent(new Event("diff:loaded"));
}

const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => load(entry.target)),
  { rootMargin: "1200px" },
);

function watch(part) {
  part.style.setProperty("--lines", part.dataset.size);
  nearScreen.observe(part);
}

each("[data-part]", watch);

on("click", "[data-whole]", async (button) => {
  const file = button.closest(".file-box").querySelector(".file");
  file.open = true;
  const whole = file.dataset.expanded ? "" : "1";
  const html = await fetchLines(file, { whole });
  for (const part of file.querySelectorAll(":scope > :not(summary)")) part.remove();
  file.insertAdjacentHTML("beforeend", html);
  file.dataset.expanded = whole;
  button.textContent = whole ? "Changes only" : "Whole file";
  file.querySelectorAll("[data-part]").forEach(watch);
  addTwins(file);
  diff.dispatchEvent(new Event("diff:loaded"));
});

/** Each run of hidden lines gets a button to show them all or, if they are many, one for either end. */
function offerContext() {
  for (const gap of diff.querySelectorAll("[data-from]:not(:has([data-expand]))")) {
    const count = gap.dataset.to - gap.dataset.from + 1;
    const ends = [gap.dataset.from > 1 && ["down", `↓ ${CONTEXT} more`], gap.matches("[data-hunk], [data-above]") && ["up", `↑ ${CONTEXT} more`]];
    const choices = count > 2 * CONTEXT ? ends.filter(Boolean) : [["all", `↕ ${count} line${count > 1 ? "s" : ""}`]];
    gap.insertAdjacentHTML("afterbegin", choices.map(([way, label]) => `<button type="button" data-expand="${way}">${label}</button>`).join(""));
  }
}

on("click", "[data-expand]", async (button) => {
  const gap = button.parentElement;
  if (gap.hasAttribute("aria-busy")) return;
  const way = button.dataset.expand;
  const [first, last] = [Number(gap.dataset.from), Number(gap.dataset.to)];
  const [from, to] = [way === "up" ? last - CONTEXT + 1 : first, way === "down" ? first + CONTEXT - 1 : last];
  gap.setAttribute("aria-busy", "true");
  const html = await fetchLines(gap.closest(".file"), { from, to }).finally(() => gap.removeAttribute("aria-busy"));
  gap.insertAdjacentHTML(way === "up" ? "afterend" : "beforebegin", html);
  const shown = way === "up" ? gap.nextElementSibling : gap.previousElementSibling;
  Object.assign(gap.dataset, way === "up" ? { to: from - 1 } : { from: to + 1 });
  if (way === "all") delete gap.dataset.from;
  gap.querySelectorAll("[data-expand]").forEach((old) => old.remove());
  addTwins(shown);
  diff.dispatchEvent(new Event("diff:loaded"));
  const next = gap.querySelector(`[data-expand=${way}]`) ?? gap.querySelector("[data-expand]") ?? shown.querySelector(".line:not(.twin) > .gutter");
  if (next.matches(".gutter")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  if (way === "all" && !gap.dataset.hunk) gap.remove();
});

on("click", "[data-layout]", (chosen) => {
  diff.classList.toggle("split", chosen.dataset.layout === "split");
  remember("diff", chosen.dataset.layout);
  for (const button of diff.querySelectorAll("[data-layout]")) {
    button.setAttribute("aria-pressed", button === chosen);
    button.dataset.key = button === chosen ? "" : "s";
  }
  addTwins(diff);
});

// The browser's own search finds only what is loaded.
document.addEventListener("keydown", async (event) => {
  if (event.key !== "f" || !(event.ctrlKey || event.metaKey)) return;
  for (const part of document.querySelectorAll("[data-part]")) await load(part);
});

addTwins(diff);
diff?.addEventListener("diff:loaded", offerContext);
if (diff) offerContext();
