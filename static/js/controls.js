// Dialogs, confirmation, copy buttons, toasts, and protection against sending a form twice.
import { each, on } from "./dom.js";

const TOAST_MS = 6000;

/** Ask a yes-or-no question; the confirming button is labelled with the action. */
export function confirmed(question, action) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("[value=yes]").textContent = action.trim() || "Confirm";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => {
    dialog.addEventListener("close", () => answer(dialog.returnValue === "yes"), { once: true });
  });
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Plain HTTP on a network address has no clipboard API.
  const holder = Object.assign(document.createElement("textarea"), { className: "sr-only", value: text });
  document.activeElement.after(holder);
  holder.select();
  document.execCommand("copy");
  holder.remove();
}

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "[data-dismiss]", (button) => button.closest(".notice").remove());
each("dialog[data-show]", (dialog) => dialog.showModal());
each(".toast:not([data-level=error])", (toast) => setTimeout(() => toast.remove(), TOAST_MS));

on("click", "[data-copy]", async (button) => {
  await copy(button.dataset.copy);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
});

let confirmedForm = null;
on("submit", "form[method=post]", async (form, event) => {
  if (event.defaultPrevented) return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  if (!form.dataset.confirm || form === confirmedForm) {
    form.setAttribute("aria-busy", "true");
    // A form that answers with a download leaves the page in place.
    return void setTimeout(() => form.removeAttribute("aria-busy"), 5000);
  }
  event.preventDefault();
  if (!(await confirmed(form.dataset.confirm, event.submitter?.textContent ?? ""))) return;
  confirmedForm = form;
  form.requestSubmit(event.submitter);
  confirmedForm = null;
});

// A page that answered a form, such as one showing a new token, must not send it again when reloaded.
history.replaceState(history.state, "", location.href);
