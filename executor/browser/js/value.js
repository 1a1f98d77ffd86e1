// What a person would read in an element: a field's value, or else its text.
// `innerText` leaves out what web components show, so those are walked.
(element) => {
  if (element.matches("input, textarea, select")) return element.value;
  const composed = (one) => one.shadowRoot || one.localName === "slot";
  const text = (one) => {
    if (![one, ...one.querySelectorAll("*")].some(composed)) return one.innerText ?? one.textContent;
    const assigned = one.assignedNodes?.() ?? [];
    const visible = getComputedStyle(one).visibility === "visible";
    const parts = [...(assigned.length ? assigned : (one.shadowRoot ?? one).childNodes)].map((node) => {
      if (node.nodeType === node.TEXT_NODE) return visible ? node.data.replace(/\s+/g, " ") : "";
      const display = node.nodeType === node.ELEMENT_NODE ? getComputedStyle(node).display : "none";
      if (display === "none") return "";
      return /^(inline|contents)/.test(display) && node.localName !== "br" ? text(node) : `\n${text(node)}\n`;
    });
    return parts.join("").replace(/\s*\n\s*/g, "\n");
  };
  return text(element).trim();
};
