// What a person would read in an element: a field's value, or else its text.
(element) =>
  element.matches("input, textarea, select")
    ? element.value
    : (element.innerText ?? element.textContent).trim();
