// Shows, while an admin edits a policy, which past proposals it would have approved.
const panel = document.getElementById("preview");
const form = panel.closest("form");
const TYPING_PAUSE_MS = 400;
let timer;
let request;

async function refresh() {
  const { signal } = (request = new AbortController());
  const body = new URLSearchParams(new FormData(form));
  body.set("_preview", "1");
  try {
    const response = await fetch(location.pathname, { method: "POST", body, signal, redirect: "error" });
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
panel.textContent = "Looking at the latest proposals…";
refresh();
