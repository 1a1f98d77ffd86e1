// A selector that picks the control at a point of the window, or null where only the position will do.
([x, y]) => {
  const hit = document.elementFromPoint(x, y);
  if (!hit || hit.shadowRoot || hit.matches("html, body, canvas, iframe")) return null;
  const element = hit.closest("a, button, label, summary, [role=button]") ?? hit;
  const alone = (selector) => document.querySelectorAll(selector).length === 1;
  for (const name of ["id", "data-testid", "name", "aria-label", "href"]) {
    const selector = `${element.localName}[${name}=${JSON.stringify(element.getAttribute(name))}]`;
    if (element.hasAttribute(name) && alone(selector)) return selector;
  }
  const words = (one) => one.textContent.trim().replace(/\s+/g, " ");
  const text = words(element);
  if (!text || text.length > 80 || element.children.length) return null;
  const twins = [...document.querySelectorAll(element.localName)].filter((one) => words(one) === text);
  const selector = `${element.localName}:text-is(${JSON.stringify(text)})`;
  return twins.length > 1 ? `${selector} >> nth=${twins.indexOf(element)}` : selector;
};
