// After a refusal, puts what was typed back into the form that sent it, and brings that form into view.
const refused = JSON.parse(document.getElementById("refused-form")?.textContent ?? "{}");

function refill(action, typed) {
  const sent = (form) => [...form.elements].filter((field) => Object.hasOwn(typed, field.name));
  const visible = (form) => sent(form).filter((field) => field.matches("textarea, select, input:not([type=hidden])"));
  // Several forms can share an address. Their hidden fields tell them apart.
  const isSender = (form) =>
    form.getAttribute("action") === action &&
    visible(form).length > 0 &&
    sent(form).every((field) => field.type !== "hidden" || field.value === typed[field.name]);
  const form = [...document.forms].find(isSender);
  if (!form) return;
  for (const field of visible(form)) field.value = typed[field.name];
  for (let fold = form.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  const dialog = form.closest("dialog");
  if (dialog && !dialog.open) dialog.showModal();
  visible(form)[0].focus();
}

for (const [action, typed] of Object.entries(refused)) refill(action, typed);
