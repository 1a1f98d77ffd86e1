// Loads the parts of a long diff as they near the screen, and switches between the two layouts.
import { each, on, remember } from "./dom.js";

const diff = document.getElementById("diff");
const loads = new Map();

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

async function fetchLines(file, query) {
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

const findFile = (path) => diff?.querySelector(`.file[data-path="${CSS.escape(path)}"]`);

/** The row of a line, if it is loaded. */
export function findLine({ path, side, line }) {
  return findFile(path)?.querySelector(`.line:not(.twin) > .gutter[data-${side}="${line}"]`)?.parentElement;
}

/** The row of a line, loading the part that holds it. */
export async function loadLine(place) {
  const parts = [...(findFile(place.path)?.querySelectorAll("[data-part]") ?? [])];
  const holder = parts.find((part) => Number(part.getAttribute(`data-last-${place.side}`)) >= place.line);
  if (holder && !findLine(place)) await load(holder);
  return findLine(place);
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
  const file = button.closest(".file");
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
