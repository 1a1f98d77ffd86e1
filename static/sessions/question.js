// Shows the dialog or drop-down that a session's page has opened, since neither is in its picture.
const TITLES = {
  alert: "The page says",
  confirm: "The page asks",
  prompt: "The page asks",
  beforeunload: "Leave this page? What you entered may be lost.",
  select: "Choose an option",
};

/** Run the form. `reply` gets the gesture that answers the question. */
export function questionForm(form, reply) {
  const { answer, option, accept, dismiss } = form.elements;
  const fields = form.querySelector("fieldset");
  let number;
  const send = (kind) => reply({ kind, question: number, text: answer.value, option: Math.max(0, option.selectedIndex) });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send("accept");
  });
  dismiss.addEventListener("click", () => send("dismiss"));
  form.addEventListener("keydown", (event) => event.key === "Escape" && send("dismiss"));

  return {
    allow: (isMine) => (fields.disabled = !isMine),
    show(question) {
      const isNew = question && (form.hidden || question.number !== number);
      form.hidden = !question;
      if (!isNew) return;
      number = question.number;
      form.querySelector("h3").textContent = TITLES[question.type];
      form.querySelector("[data-message]").textContent = question.message;
      Object.assign(answer, { hidden: question.type !== "prompt", value: question.text ?? "" });
      option.hidden = !question.options;
      option.replaceChildren(...(question.options ?? []).map(({ label, selected }) => new Option(label, "", selected, selected)));
      dismiss.hidden = question.type === "alert";
      [answer, option, accept].find((field) => !field.hidden).focus();
    },
  };
}
