// Sends comments without leaving the page, and shows line comments under their lines in the diff.
import { aim, discard, hasText, newForm, newSideOnly, placeForms, replyForm, restoreDrafts, rowOf, save, threadOf } from "./comment-forms.js";
import { findFile, loadLine } from "./diff.js";
import { on } from "./dom.js";
import { clearField } from "./drafts.js";
import { refresh } from "./live.js";
import { complain, send } from "./send.js";

const diff = document.querySelector("[data-commentable] #diff");
const ARROWS = { ArrowDown: 1, ArrowUp: -1 };
// The row where a range begins.
let anchor = null;

const sideOf = (row) => (row.matches(".del") ? "old" : "new");

function focusRow(row) {
  const gutter = row.querySelector(".gutter");
  gutter.tabIndex = -1;
  gutter.focus();
}

function placeComments() {
  for (const comment of document.querySelectorAll("#conversation [data-line]")) {
    // A resolved thread is no reason to show more of the file.
    const row = rowOf(comment.dataset, { fetch: !comment.matches("details") });
    const placed = row?.querySelector(`[data-comment="${comment.dataset.comment}"]`);
    if (!row || placed?.dataset.version === comment.dataset.version || placed?.querySelector("form:focus-within")) continue;
    if (placed?.contains(document.activeElement)) focusRow(row);
    const copy = comment.cloneNode(true);
    copy.querySelector("form")?.remove();
    if (placed) placed.replaceWith(copy);
    else threadOf(row).insertBefore(copy, row.querySelector(".thread > form"));
  }
  placeForms();
}

/** Mark the rows from the anchor to this one, on the anchor's side, and return them. */
function choose(row) {
  diff.querySelectorAll(".chosen").forEach((line) => line.classList.remove("chosen"));
  if (anchor?.closest(".file") !== row.closest(".file")) anchor = row;
  const rows = [...row.closest(".file").querySelectorAll(".line:not(.twin)")];
  const [first, last] = [rows.indexOf(anchor), rows.indexOf(row)].sort((a, b) => a - b);
  const between = rows.slice(first, last + 1);
  const side = between.every((line) => line.matches(".del")) ? "old" : "new";
  const chosen = between.filter((line) => sideOf(line) === side);
  chosen.forEach((line) => line.classList.add("chosen"));
  return chosen;
}

function openForm(clicked, extending) {
  const row = clicked.matches(".twin") ? clicked.nextElementSibling : clicked;
  const earlier = extending ? anchor?.querySelector(".thread > form") : null;
  if (!extending) anchor = row;
  const rows = choose(row);
  const side = sideOf(rows[0]);
  if (newSideOnly && side === "old") return;
  const [first, last] = [rows[0], rows.at(-1)].map((line) => line.querySelector(".gutter").dataset[side]);
  const thread = threadOf(rows.at(-1));
  const form = earlier?.elements.body ? earlier : (thread.querySelector(":scope > form") ?? newForm());
  thread.append(form);
  // Going back to a comment that was begun keeps its lines.
  if (form.elements.body && (extending || !hasText(form))) {
    aim(form, { path: decodeURIComponent(row.closest(".file").dataset.path), side, start_line: first, line: last });
    save(form);
  }
  form.querySelector("textarea").focus();
}

/** The keyboard goes back to where the form was opened. */
function close(form) {
  const row = form.closest(".line");
  if (row) focusRow(row);
  else (form.closest(".remark")?.querySelector("[data-reply]") ?? document.querySelector("#comment-form textarea")).focus();
  diff?.querySelectorAll(".chosen").forEach((line) => line.classList.remove("chosen"));
  anchor = null;
  discard(form);
}

async function submit(event) {
  const form = event.target;
  if (!form.matches("[data-comment-form]")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  const area = form.querySelector("textarea");
  area.readOnly = true;
  const problem = await send(form.action, new FormData(form));
  area.readOnly = false;
  form.removeAttribute("aria-busy");
  form.querySelector(".field-error").textContent = problem;
  if (problem) return;
  if (form.id) clearField(area);
  else close(form);
  if (form.elements.text) return location.reload();
  refresh();
}

/** From a file's header, the arrow keys walk its lines, with Shift choosing a range. Enter comments. */
function walkLines(origin, event) {
  const row = origin.closest(".line");
  if (event.key === "Enter" && row) {
    event.preventDefault();
    return openForm(row, row.matches(".chosen"));
  }
  const rows = [...origin.closest(".file").querySelectorAll(".line:not(.twin)")];
  const next = rows[rows.indexOf(row) + ARROWS[event.key]];
  if (!next) return;
  event.preventDefault();
  if (event.shiftKey && row) {
    if (!row.matches(".chosen") && !diff.querySelector(".chosen")) anchor = row;
    choose(next);
  } else {
    diff.querySelectorAll(".chosen").forEach((line) => line.classList.remove("chosen"));
  }
  focusRow(next);
}

document.addEventListener("submit", submit, { capture: true });
on("click", "[data-cancel]", (button) => close(button.form));
on("keydown", "[data-comment-form]", (form, event) => {
  if (event.key !== "Escape") return;
  // What was typed stays, so that a stray key loses nothing.
  const area = form.querySelector("textarea");
  if (form.id) area.blur();
  else if (!hasText(form)) close(form);
  else form.querySelector("[data-cancel]").focus();
  if (event.target.matches("[data-cancel]") && form.isConnected) close(form);
});

on("click", "[data-reply]", (button) => {
  const thread = button.closest(".remark");
  thread.appendChild(replyForm(thread.dataset.comment, Boolean(thread.closest("#diff")))).elements.body.focus();
});

on("click", "[data-resolve]", async (button) => {
  complain(button, await send(button.dataset.resolve, "reopen" in button.dataset ? { reopen: 1 } : {}));
  refresh();
});

if (diff) {
  on("click", "#diff .line", (row, event) => {
    // The sign before the code turns into the "+" button on hover.
    const onSign = event.target.matches(".line > code") && event.offsetX < 20 && getSelection().isCollapsed;
    if (onSign || event.target.matches(".gutter")) openForm(row, event.shiftKey);
  });
  on("keydown", "#diff .gutter, #diff .file > summary", walkLines);
  on("click", "[data-line] .remark-place", async (link, event) => {
    const place = link.closest("[data-line]").dataset;
    // The link itself leads to all changes, for a line that this tab does not have.
    if (!findFile(place.path) || (newSideOnly && place.side === "old")) return;
    event.preventDefault();
    const row = await loadLine(place);
    if (!row) return;
    row.closest(".file").open = true;
    choose((anchor = row));
    row.scrollIntoView({ block: "center" });
  });
  diff.addEventListener("diff:loaded", placeComments);
}
document.addEventListener("live:updated", placeComments);
placeComments();
restoreDrafts();
