// The first few of several matches, each with a selector that picks it alone.
(elements) => {
  const path = (element) => {
    const id = element.id && `#${CSS.escape(element.id)}`;
    if (id && element.getRootNode().querySelectorAll(id).length === 1) return id;
    const parent = element.parentElement;
    if (!parent || element === document.body) return element.localName;
    const alike = [...parent.children].filter((sibling) => sibling.localName === element.localName);
    const position = alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : "";
    return `${path(parent)} > ${element.localName}${position}`;
  };
  return {
    count: elements.length,
    matches: elements.slice(0, 10).map((element) => ({
      selector: path(element),
      tag: element.localName,
      text: (element.innerText || element.getAttribute("aria-label") || element.getAttribute("name") || "").trim(),
    })),
  };
};
