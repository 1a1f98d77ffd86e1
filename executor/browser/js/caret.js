// Puts the caret at the end of a focused field, without a key that the page could count.
(given) => {
  const field = given.closest("label")?.control ?? given;
  if (field.selectionStart != null) {
    field.setSelectionRange(field.value.length, field.value.length);
  } else if (field.matches("input[type=email], input[type=number]") && field.value) {
    // These have no selection to set, but a new value moves their caret.
    const { value } = field;
    field.value = "";
    field.value = value;
  } else if (field.isContentEditable) {
    let last = field;
    while (last.lastChild?.hasChildNodes() && last.lastChild.isContentEditable) last = last.lastChild;
    getSelection().collapse(last, last.childNodes.length);
  }
};
