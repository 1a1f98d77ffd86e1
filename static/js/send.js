// Posts to a view that answers without a page, so that the reader keeps their place.

/** Resolves to "" on success, and otherwise to why not. */
export async function send(address, fields) {
  const body = new URLSearchParams(fields);
  body.set("csrfmiddlewaretoken", document.querySelector("[name=csrfmiddlewaretoken]").value);
  const response = await fetch(address, { method: "POST", body, redirect: "error" }).catch(() => null);
  if (response?.ok) return "";
  const reply = await response?.json().catch(() => null);
  return reply?.error.message ?? "That was not sent. Check that you are connected and signed in.";
}

/** Show why a button did nothing, next to it. */
export function complain(button, problem) {
  button.parentElement.querySelector(".field-error")?.remove();
  if (!problem) return;
  button.after(Object.assign(document.createElement("span"), { className: "field-error", role: "alert", textContent: problem }));
}
