// Loads a step's DOM when it is unfolded. It is only ever set as text.
import { each } from "../js/dom.js";

const SHOWN = 100_000;

async function load(details) {
  const view = details.querySelector("pre");
  if (!details.open || view.textContent) return;
  const response = await fetch(details.dataset.dom);
  const dom = response.ok && !response.redirected ? await response.text() : "This DOM is no longer stored.";
  view.textContent = dom.length > SHOWN ? `${dom.slice(0, SHOWN)}…` : dom;
}

each("details[data-dom]", (details) => {
  details.addEventListener("toggle", () => load(details));
  load(details);
});
