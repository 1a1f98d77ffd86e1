// Keeps unsent text in this browser, under the id of the person who typed it, until it is sent or discarded.
import { each, on } from "./dom.js";

const user = document.querySelector("[data-user]")?.dataset.user;
const PREFIX = `draft:${user}:`;
// The drafts of the form that this tab has just posted.
const POSTED = "posted-drafts";
const FIELDS = "[data-draft], .page:has(.decision-bar) form[method=post] :is(textarea, input:not([type=hidden]))[name=reason]";
// The keys that the browser would not store, because its storage is full or switched off.
const unsaved = new Set();
// The text that each field had when it came from the server.
const served = new WeakMap();

function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

const read = (key) => attempt(() => JSON.parse(localStorage[PREFIX + key]));

/** The person's drafts whose keys start with this, as [key, draft] pairs. */
export function draftsUnder(start) {
  const stored = attempt(() => Object.keys(localStorage)) ?? [];
  const keys = stored.filter((key) => key.startsWith(PREFIX + start)).map((key) => key.slice(PREFIX.length));
  return keys.sort().map((key) => [key, read(key)]).filter(([, draft]) => draft);
}

export function saveDraft(key, draft) {
  if (attempt(() => (localStorage[PREFIX + key] = JSON.stringify(draft)))) unsaved.delete(key);
  else unsaved.add(key);
}

export function discardDraft(key) {
  attempt(() => localStorage.removeItem(PREFIX + key));
  unsaved.delete(key);
}

/** A field is known by its `data-draft`, or else by where its form posts and what it is about, but not by the revision. */
function keyOf({ form, name, dataset }) {
  if (dataset.draft) return `field:${dataset.draft}`;
  const about = form.querySelectorAll("input[type=hidden]:not([name=csrfmiddlewaretoken], [name=digest], [name=next])");
  return `field:${form.getAttribute("action")}:${name}:${[...about].map((input) => input.value)}`;
}

/** Empty a field whose text has been sent. */
export function clearField(field) {
  field.value = field.defaultValue = "";
  discardDraft(keyOf(field));
}

/** Put a field's draft into it. If that replaces saved text, which may be newer, offer the way back. */
function showDraft(field) {
  if (!served.has(field)) served.set(field, field.defaultValue);
  const saved = served.get(field);
  // The text becomes the field's default too, since a live refresh skips a region with an edited field.
  field.value = field.defaultValue = read(keyOf(field)) ?? saved;
  if (field.nextElementSibling?.matches("[data-discard]")) field.nextElementSibling.remove();
  if (!saved || field.value === saved) return;
  const button = Object.assign(document.createElement("button"), { type: "button", className: "button small", textContent: "This is your draft. Discard it" });
  button.dataset.discard = "";
  button.addEventListener("click", () => {
    discardDraft(keyOf(field));
    showDraft(field);
    field.focus();
  });
  field.after(button);
}

// Only a page that reports success ends a posted draft. A refusal or a sign-in page leaves it.
const posted = attempt(() => JSON.parse(sessionStorage[POSTED])) ?? [];
attempt(() => sessionStorage.removeItem(POSTED));
const hasToast = (level) => document.querySelector(`.toast[data-level=${level}]`);
if (hasToast("success") && !hasToast("error")) posted.forEach(discardDraft);

if (user) {
  each(FIELDS, (field) => read(keyOf(field)) && showDraft(field));
  on("input", FIELDS, (field) => (field.value.trim() ? saveDraft(keyOf(field), field.value) : discardDraft(keyOf(field))));
  on("submit", "form[method=post]:not([data-comment-form])", (form, event) => {
    if (event.defaultPrevented) return;
    const keys = [...form.elements].filter((field) => field.matches(FIELDS)).map(keyOf);
    attempt(() => (sessionStorage[POSTED] = JSON.stringify(keys)));
    keys.forEach((key) => unsaved.delete(key));
  });
  // Two tabs show the same text, so that neither overwrites what was typed in the other.
  addEventListener("storage", ({ key }) => {
    for (const field of document.querySelectorAll(FIELDS)) {
      if (key === PREFIX + keyOf(field)) showDraft(field);
    }
  });
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
}
