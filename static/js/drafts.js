// Keeps unsent text in this browser, under the id of the person who typed it, until it is sent or discarded.
import { each, on } from "./dom.js";

const user = document.querySelector("[data-user]")?.dataset.user;
const PREFIX = `draft:${user}:`;
// The drafts of the form that this tab has just posted.
const POSTED = "posted-drafts";
const FIELDS = "[data-draft], .page:has(.decision-bar) form[method=post] :is(textarea, input:not([type=hidden]))[name=reason]";
// The keys that the browser would not store, because its storage is full or switched off.
const unsaved = new Set();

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

/** A field is known by where its form posts and what it is about, but not by the revision. */
function keyOf({ form, name }) {
  const about = form.querySelectorAll("input[type=hidden]:not([name=csrfmiddlewaretoken], [name=digest], [name=next])");
  return `field:${form.getAttribute("action")}:${name}:${[...about].map((input) => input.value)}`;
}

/** Empty a field whose text has been sent. */
export function clearField(field) {
  field.value = field.defaultValue = "";
  discardDraft(keyOf(field));
}

// Only a page that reports success ends a posted draft. A refusal or a sign-in page leaves it.
const posted = attempt(() => JSON.parse(sessionStorage[POSTED])) ?? [];
attempt(() => sessionStorage.removeItem(POSTED));
if (document.querySelector(".toast[data-level=success]")) posted.forEach(discardDraft);

if (user) {
  // The text becomes the field's default too, since a live refresh skips a region with an edited field.
  each(FIELDS, (field) => (field.value = field.defaultValue = read(keyOf(field)) ?? field.value));
  on("input", FIELDS, (field) => (field.value.trim() ? saveDraft(keyOf(field), field.value) : discardDraft(keyOf(field))));
  on("submit", "form[method=post]:not([data-comment-form])", (form) => {
    const keys = [...form.elements].filter((field) => field.matches(FIELDS)).map(keyOf);
    attempt(() => (sessionStorage[POSTED] = JSON.stringify(keys)));
    keys.forEach((key) => unsaved.delete(key));
  });
  // Two tabs show the same text, so that neither overwrites what was typed in the other.
  addEventListener("storage", ({ key }) => {
    for (const field of document.querySelectorAll(FIELDS)) {
      if (key === PREFIX + keyOf(field)) field.value = field.defaultValue = read(keyOf(field)) ?? "";
    }
  });
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
}
