// Every text a frame shows, and a way to ask where parts of them are drawn.
// `Node` and `Range` are avoided, since a page may have classes of those names.
() => {
  const nodes = [];
  const collect = (root) => {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); ) {
      if (node.nodeType === node.TEXT_NODE || node.matches("input, textarea, select")) {
        nodes.push(node);
      }
      const inner = node.shadowRoot ?? window[Symbol.for("ricefactor.roots")]?.get(node);
      if (inner) collect(inner);
    }
  };
  collect(document);
  const shown = (node) => node.data ?? node.selectedOptions?.[0]?.text ?? (node.value || node.placeholder || "");
  const rectangles = ([index, start, end]) => {
    const node = nodes[index];
    if (node.nodeType !== node.TEXT_NODE) return [...node.getClientRects()];
    const range = document.createRange();
    range.setStart(node, Math.min(start, node.length));
    range.setEnd(node, Math.min(end, node.length));
    return [...range.getClientRects()];
  };
  const holds = (element, node) => Boolean(node) && (node === element || holds(element, node.parentNode ?? node.host));
  return {
    texts: nodes.map(shown),
    kinds: nodes.map((node) => (node.nodeType === node.TEXT_NODE ? "t" : node.type === "password" ? "p" : "f")).join(""),
    within: (indexes, elements) => indexes.filter((index) => elements.some((element) => holds(element, nodes[index]))),
    boxes: (parts) => parts.flatMap(rectangles).map((box) => [box.x, box.y, box.width, box.height]),
  };
};
