// The open forms for line comments, replies and edits of the code. Each is kept as a draft while it holds text,
// and is put back under its line or thread whenever the page or a part of it is drawn again.
import { findLine, showLine } from "./diff.js";
import { on } from "./dom.js";
import { discardDraft, draftsUnder, saveDraft } from "./drafts.js";

const general = document.getElementById("comment-form");
// Holds the forms whose lines are not on the page.
const shelf = document.getElementById("drafts");
const { proposal, followUrl } = shelf.dataset;
const shownDigest = general.elements.digest.value;
const diff = document.querySelector("[data-commentable] #diff");
const amendUrl = diff?.parentElement.dataset.amendUrl;
// Under "Since revision", the old side is not the one that comments are numbered by.
export const newSideOnly = Boolean(diff?.closest("[data-commentable=new]"));
const FIELDS = ["digest", "path", "side", "start_line", "line", "reply_to"];
const NOTES = { changed: "The code has changed since.", gone: "The code is no longer in this change." };
// For each form: its draft's `key`, its `place` in the diff that is shown, and its `initial` text.
// A reply has `inDiff`, since its thread is shown both there and in the conversation.
const forms = new Map();

const fieldsOf = (form) => Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value]));
// Python's `quote`, which writes the diff's data-path, leaves only these characters as they are.
const quoted = (path) =>
  encodeURIComponent(path).replaceAll("%2F", "/").replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`);

/** Whether anything has been typed into the form. */
export function hasText(form) {
  const [{ value }, initial] = [form.querySelector("textarea"), forms.get(form)?.initial];
  // In code, a change of indentation is an edit too.
  return initial ? value !== initial : value.trim() !== "";
}

export function threadOf(row) {
  const thread = row.querySelector(".thread") ?? document.createElement("div");
  thread.className = "thread";
  return thread.isConnected ? thread : row.appendChild(thread);
}

/** The row of a line. If the diff leaves the line out, it is fetched, and `diff:loaded` follows. */
export function rowOf(place, { fetch = true } = {}) {
  if (!diff || !place || (newSideOnly && place.side === "old")) return null;
  const row = findLine(place);
  if (!row && fetch) showLine(place);
  return row;
}

/** Keep what the form holds as a draft. */
export function save(form) {
  const { key, initial, inDiff } = forms.get(form);
  const area = form.querySelector("textarea");
  // A live refresh skips a region with an edited field, and this form outlives its region anyway.
  area.defaultValue = area.value;
  if (hasText(form)) saveDraft(key, { ...fieldsOf(form), [area.name]: area.value, initial, inDiff });
  else discardDraft(key);
}

/** Make a form that is not on the page yet. */
export function newForm(key = `${proposal}:${Date.now()}:${Math.random()}`) {
  const form = general.cloneNode(true);
  form.removeAttribute("id");
  form.removeAttribute("aria-busy");
  form.querySelector("[data-cancel]").hidden = false;
  form.querySelector("[data-hint]")?.remove();
  form.querySelector(".field-error").textContent = "";
  form.elements.body.removeAttribute("data-draft");
  Object.assign(form.elements.body, { value: "", defaultValue: "", readOnly: false });
  forms.set(form, { key, initial: "" });
  return form;
}

/** Point a form at lines of the diff that is shown. */
export function aim(form, { path, side, start_line: first, line }) {
  const fields = { digest: shownDigest, path, side, start_line: first ?? line, line };
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  const lines = `${fields.start_line}` === `${line}` ? `line ${line}` : `lines ${first} to ${line}`;
  form.querySelector("textarea").placeholder = `Comment on ${lines}`;
  form.querySelector("[data-edit]")?.toggleAttribute("hidden", side === "old");
  forms.get(form).place = { path: quoted(path), side, line };
}

/** The form that answers a thread. */
export function replyForm(id, inDiff, key) {
  const open = !key && [...forms.keys()].find((form) => form.elements.reply_to.value === id);
  const form = open || newForm(key);
  forms.get(form).inDiff = inDiff;
  form.elements.reply_to.value = id;
  form.elements.body.placeholder = "Reply";
  return form;
}

/** Turn a form into an editor of its lines, which now read `initial`. */
function makeEditor(form, initial, value = initial) {
  const rows = Math.min(value.split("\n").length + 1, 20);
  const editor = Object.assign(document.createElement("textarea"), { name: "text", value, rows, spellcheck: false, ariaLabel: "The new code" });
  form.elements.body.replaceWith(editor);
  form.action = amendUrl;
  form.querySelector("[data-send]").textContent = "Save as a revision";
  form.querySelector("[data-edit]")?.remove();
  forms.get(form).initial = initial;
}

/** Open an editor for a comment form's lines. A comment that was begun there stays. */
export function openEditor(form, code) {
  const editor = hasText(form) ? newForm() : form;
  if (editor !== form) {
    aim(editor, fieldsOf(form));
    form.after(editor);
  }
  makeEditor(editor, code);
  editor.elements.text.focus();
}

/** Remove a form and its draft. */
export function discard(form) {
  discardDraft(forms.get(form).key);
  forms.delete(form);
  form.remove();
}

function holderOf(form, { place, inDiff }) {
  const id = form.elements.reply_to.value;
  const threadIn = (part) => document.querySelector(`${part} [data-comment="${CSS.escape(id)}"]`);
  if (id) return (inDiff && threadIn("#diff")) || threadIn("#conversation") || shelf;
  const row = rowOf(place);
  return row ? threadOf(row) : shelf;
}

/** Put each form under its line or thread, or else above the general comment. */
export function placeForms() {
  for (const [form, state] of forms) {
    const holder = holderOf(form, state);
    if (holder === form.parentElement || form.contains(document.activeElement)) continue;
    holder.append(form);
    for (let box = form.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  }
}

/** Ask where a draft's lines are in the diff that is shown. */
async function follow({ digest, path, side, start_line, line }) {
  const place = { path, side, start_line, line };
  if (digest === shownDigest) return { place, state: "unchanged" };
  const response = await fetch(`${followUrl}?${new URLSearchParams({ ...place, digest, shown: shownDigest })}`).catch(() => null);
  return (response?.ok && (await response.json().catch(() => null))) || { state: "unknown" };
}

function label(form, text, code) {
  const heading = Object.assign(document.createElement("p"), { className: "small muted draft-label", textContent: text });
  const quotation = code ? [Object.assign(document.createElement("pre"), { className: "original-code", textContent: code })] : [];
  form.prepend(heading, ...quotation);
}

async function restore(key, draft) {
  if (draft.reply_to) {
    const form = replyForm(draft.reply_to, draft.inDiff, key);
    form.elements.body.value = form.elements.body.defaultValue = draft.body;
    return label(form, "Unsent reply");
  }
  const { place, state, original_code: code } = await follow(draft);
  const form = newForm(key);
  // An edit that can no longer be made is offered as a comment.
  form.elements.body.value = draft.body ?? `\`\`\`\n${draft.text.trimEnd()}\n\`\`\``;
  if (state === "unchanged") {
    if ("text" in draft && amendUrl) makeEditor(form, draft.initial, draft.text);
    aim(form, place);
  } else {
    // It is sent as a comment on the code that its writer saw.
    for (const name of FIELDS) form.elements[name].value = draft[name];
    form.elements.body.placeholder = "Comment on the earlier code";
    if (state === "changed") forms.get(form).place = { ...place, path: quoted(place.path) };
  }
  const { path, line } = fieldsOf(form);
  label(form, `Unsent, on ${path}:${line}. ${NOTES[state] ?? ""}`, NOTES[state] && code);
}

on("input", "[data-comment-form]:not([id])", save);

// A decision does not send the drafts, so its dialog says that there are some.
on("click", "[data-open=request-changes], [data-open=reject]", (button) => {
  const dialog = document.getElementById(button.dataset.open);
  const count = [general, ...forms.keys()].filter(hasText).length;
  const textContent = `You have ${count} unsent comment${count > 1 ? "s" : ""}. Drafts are kept, but the author does not get them.`;
  dialog.querySelector("[data-unsent]")?.remove();
  if (!count) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice tone-warn", textContent });
  notice.dataset.unsent = "";
  dialog.querySelector("h2").after(notice);
});

/** Bring back the drafts of earlier visits, oldest first. */
export async function restoreDrafts() {
  for (const [key, draft] of draftsUnder(`${proposal}:`)) {
    await restore(key, draft);
    placeForms();
  }
}
