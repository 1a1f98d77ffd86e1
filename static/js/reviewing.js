// What a reviewer does to a diff besides commenting: marks files as viewed, edits lines, and drops parts.
// It also marks the lines that no test ran, and those with a planted fault that no test noticed.
import { openEditor } from "./comment-forms.js";
import { confirmed } from "./controls.js";
import { fetchLines, findLine, loadLine } from "./diff.js";
import { on } from "./dom.js";
import { complain, send } from "./send.js";

const diff = document.getElementById("diff");
const { viewedUrl, amendUrl } = diff?.parentElement.dataset ?? {};
const fileOf = (element) => element.closest(".file-box").querySelector(".file");

function countViewed() {
  const boxes = [...diff.querySelectorAll("[data-viewed]")];
  const links = diff.querySelectorAll(".file-list a");
  boxes.forEach((box, index) => links[index]?.classList.toggle("viewed", box.checked));
  const count = boxes.filter((box) => box.checked).length;
  document.getElementById("viewed-count").textContent = `${count} of ${boxes.length} viewed`;
}

function markUncovered() {
  diff.querySelectorAll(".uncovered").forEach((row) => row.classList.remove("uncovered"));
  const uncovered = JSON.parse(document.getElementById("verdict")?.dataset.uncovered ?? "{}");
  for (const [path, lines] of Object.entries(uncovered)) {
    for (const line of lines) findLine({ path, side: "new", line })?.classList.add("uncovered");
  }
}

function markUnnoticed() {
  diff.querySelectorAll(".fault-note").forEach((note) => note.remove());
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  const faults = JSON.parse(document.querySelector("[data-unnoticed]")?.dataset.unnoticed ?? "[]");
  for (const { path, line, before, after } of faults) {
    const note = Object.assign(document.createElement("div"), { className: "fault-note" });
    note.append("No test fails if ", code(before), " is ", after ? code(after) : "removed");
    findLine({ path, side: "new", line })?.querySelector(":scope > code").after(note);
  }
}

on("click", "[data-fault-line]", async (link, event) => {
  event.preventDefault();
  const row = await loadLine({ path: link.dataset.faultPath, side: "new", line: Number(link.dataset.faultLine) });
  if (row) row.closest(".file").open = true;
  (row ?? diff).scrollIntoView({ block: "center" });
});

function offerDropping() {
  for (const header of amendUrl ? diff.querySelectorAll("[data-hunk]:not(:has([data-drop]))") : []) {
    header.insertAdjacentHTML("beforeend", '<button type="button" data-drop>Drop hunk</button>');
  }
}

on("change", "[data-viewed]", async (box) => {
  const file = fileOf(box);
  file.open = !box.checked;
  if (file.getBoundingClientRect().top < 0) file.scrollIntoView();
  countViewed();
  const problem = await send(viewedUrl, { file: box.dataset.viewed, ...(box.checked && { viewed: 1 }) });
  if (problem) box.checked = !box.checked;
  complain(box.parentElement, problem);
  countViewed();
});

// "v" ticks the file that the keyboard is in, and goes on to the next.
on("keydown", ".file-box", (holder, event) => {
  if (event.key !== "v" || event.ctrlKey || event.metaKey || event.target.matches("textarea")) return;
  const box = holder.querySelector("[data-viewed]");
  box?.click();
  const next = (box?.checked && holder.nextElementSibling) || holder;
  next.querySelector("summary").focus();
  next.scrollIntoView();
});

on("click", "[data-drop]", async (button) => {
  const path = decodeURIComponent(fileOf(button).dataset.path);
  const hunk = button.closest("[data-hunk]")?.dataset.hunk ?? "";
  const question = `Drop ${hunk ? "this hunk of" : "the change to"} ${path}? That makes a revision in your name.`;
  if (!(await confirmed(question, "Drop"))) return;
  const { digest } = document.getElementById("comment-form").elements;
  const problem = await send(amendUrl, { digest: digest.value, path, hunk });
  if (problem) complain(button, problem);
  else location.reload();
});

// Turns a comment's form into an editor of its lines.
on("click", "[data-edit]", async (button) => {
  const { form } = button;
  const { start_line: from, line: to } = form.elements;
  const lines = await fetchLines(fileOf(button), { from: from.value, to: to.value, plain: 1 }).then(JSON.parse, () => null);
  if (!lines) return complain(button, "The lines could not be loaded. Try again.");
  openEditor(form, `${lines.join("\n")}\n`);
});

if (diff) {
  for (const update of [markUncovered, markUnnoticed, offerDropping]) {
    diff.addEventListener("diff:loaded", update);
    update();
  }
  document.addEventListener("live:updated", markUncovered);
  document.addEventListener("live:updated", markUnnoticed);
  countViewed();
}
