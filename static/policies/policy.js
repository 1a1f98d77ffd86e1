// The policy page: adds and removes path owners' rows, and shows which past proposals the policy would have approved.
import { on } from "../js/dom.js";

const form = document.getElementById("policy");
const panel = document.getElementById("preview");
const TYPING_PAUSE_MS = 400;
let timer;
let request;

async function refresh() {
  const { signal } = (request = new AbortController());
  const body = new URLSearchParams(new FormData(form));
  try {
    const response = await fetch(form.dataset.preview, { method: "POST", body, signal, redirect: "error" });
    if (!response.ok) throw new Error(response.statusText);
    panel.innerHTML = await response.text();
  } catch {
    if (signal.aborted) return;
    panel.textContent = "The preview could not be loaded. Change a setting to try again.";
  }
  panel.removeAttribute("aria-busy");
}

form.addEventListener("input", () => {
  request.abort();
  panel.setAttribute("aria-busy", "true");
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_PAUSE_MS);
});

on("click", "[data-add-owner]", () => {
  const rows = document.getElementById("id_required_reviewers");
  rows.append(document.getElementById("owner-row").content.cloneNode(true));
  rows.lastElementChild.querySelector("input").focus();
});
on("click", "[data-remove-owner]", (button) => {
  button.closest(".owner-row").remove();
  form.querySelector("[data-add-owner]").focus();
  form.dispatchEvent(new Event("input"));
});

panel.textContent = "Looking at the latest proposals…";
refresh();
