// Sends comments without leaving the page, and shows line comments under their lines in the diff.
import { findLine, loadLine } from "./diff.js";
import { on } from "./dom.js";
import { refresh } from "./live.js";

const diff = document.querySelector("[data-commentable] #diff");
const ARROWS = { ArrowDown: 1, ArrowUp: -1 };

function threadOf(row) {
  const thread = row.querySelector(".thread") ?? document.createElement("div");
  thread.className = "thread";
  return thread.isConnected ? thread : row.appendChild(thread);
}

function placeComments() {
  for (const comment of document.querySelectorAll("#conversation [data-line]")) {
    const row = findLine(comment.dataset);
    if (!row || row.querySelector(`[data-comment="${comment.dataset.comment}"]`)) continue;
    const thread = threadOf(row);
    thread.insertBefore(comment.cloneNode(true), thread.querySelector("form"));
  }
}

function openForm(clicked) {
  const row = clicked.matches(".twin") ? clicked.nextElementSibling : clicked;
  const thread = threadOf(row);
  if (!thread.querySelector("form")) {
    const form = thread.appendChild(document.getElementById("comment-form").cloneNode(true));
    const side = row.matches(".del") ? "old" : "new";
    const { elements } = form;
    form.removeAttribute("id");
    form.querySelector("[data-cancel]").hidden = false;
    form.querySelector("[data-hint]")?.remove();
    elements.path.value = decodeURIComponent(row.closest(".file").dataset.path);
    elements.side.value = side;
    elements.line.value = row.querySelector(".gutter").dataset[side];
    elements.body.value = "";
    elements.body.placeholder = `Comment on line ${elements.line.value}`;
  }
  thread.querySelector("textarea").focus();
}

async function send(form) {
  const request = { method: "POST", body: new FormData(form), redirect: "error" };
  const response = await fetch(form.action, request).catch(() => null);
  if (response?.ok) return "";
  const reply = await response?.json().catch(() => null);
  return reply?.error.message ?? "The comment was not sent. Check that you are connected and signed in.";
}

async function submit(event) {
  const form = event.target;
  if (!form.matches("[data-comment-form]")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  const problem = await send(form);
  form.removeAttribute("aria-busy");
  form.querySelector(".field-error").textContent = problem;
  if (problem) return;
  if (form.id) form.reset();
  else form.remove();
  refresh();
}

/** From a file's header, the arrow keys walk its lines and Enter comments on one. */
function walkLines(origin, event) {
  if (event.key === "Enter" && origin.matches(".gutter")) {
    event.preventDefault();
    return openForm(origin.parentElement);
  }
  const gutters = [...origin.closest(".file").querySelectorAll(".line:not(.twin) > .gutter")];
  const next = gutters[gutters.indexOf(origin) + ARROWS[event.key]];
  if (!next) return;
  event.preventDefault();
  next.tabIndex = -1;
  next.focus();
}

document.addEventListener("submit", submit, { capture: true });
on("click", "[data-cancel]", (button) => button.form.remove());

if (diff) {
  on("click", "#diff .line", (row, event) => {
    // The sign before the code turns into the "+" button on hover.
    const onSign = event.target.matches(".line > code") && event.offsetX < 20 && getSelection().isCollapsed;
    if (onSign || event.target.matches(".gutter")) openForm(row);
  });
  on("keydown", "#diff .gutter, #diff summary", walkLines);
  on("click", "[data-line] .remark-place", async (link, event) => {
    event.preventDefault();
    const row = await loadLine(link.closest("[data-line]").dataset);
    if (!row) return;
    row.closest(".file").open = true;
    diff.querySelector(".chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    row.scrollIntoView({ block: "center" });
  });
  diff.addEventListener("diff:loaded", placeComments);
  document.addEventListener("live:updated", placeComments);
  placeComments();
}
