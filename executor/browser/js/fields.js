// The text fields of a frame in document order, with what each holds, and where the focus is.
// With `onlyFocus`, the element that has the focus.
(onlyFocus) => {
  const known = (window[Symbol.for("ricefactor.fields")] ??= { id: crypto.getRandomValues(new Uint32Array(2)).join(), numbers: new WeakMap(), passwords: new WeakSet(), count: 0 });
  const inside = (element) => element.shadowRoot ?? window[Symbol.for("ricefactor.roots")]?.get(element);
  const isField = (element) =>
    element.localName === "textarea" ||
    (element.localName === "input" && /^(text|password|number|tel|email|search|url)$/.test(element.type)) ||
    (element.isContentEditable && !element.parentElement?.isContentEditable);
  const all = (root) =>
    [...root.querySelectorAll("*")].flatMap((element) => [
      ...(isField(element) ? [element] : []),
      ...(inside(element) ? all(inside(element)) : []),
    ]);

  let active = document.activeElement;
  while (active && inside(active)?.activeElement) active = inside(active).activeElement;
  if (onlyFocus) return active;

  const describe = (field) => {
    if (!known.numbers.has(field)) known.numbers.set(field, ++known.count);
    // A "show password" button changes the type, so a field that was once a password stays one.
    if (field.type === "password" || /disc|circle|square/.test(getComputedStyle(field).webkitTextSecurity)) known.passwords.add(field);
    const names = ["name", "id", "autocomplete", "placeholder", "aria-label"].map((name) => field.getAttribute(name));
    const value = field.value ?? field.innerText;
    return {
      number: known.numbers.get(field),
      type: known.passwords.has(field) ? "password" : (field.type ?? "text"),
      label: [...names, field.labels?.[0]?.textContent].join(" ").slice(0, 1000),
      maxLength: field.maxLength ?? -1,
      value,
      focused: field === active,
      head: field === active && field.selectionStart != null ? value.slice(0, field.selectionStart) : null,
      tail: field === active && field.selectionEnd != null ? value.slice(field.selectionEnd) : null,
    };
  };
  return { document: known.id, fields: all(document).map(describe), inFrame: Boolean(active?.matches("iframe, frame")) };
};
