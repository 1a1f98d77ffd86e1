// The document and its geometry, in one round trip. Pages often declare a `scrollY` of their own.
(limit) => {
  const root = document.documentElement;
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  const html = doctype + (root ? root.outerHTML : "");
  return {
    html: html.slice(0, limit),
    length: html.length,
    title: String(document.title),
    width: Math.max(root?.scrollWidth ?? 0, document.body?.scrollWidth ?? 0),
    height: Math.max(root?.scrollHeight ?? 0, document.body?.scrollHeight ?? 0),
    x: document.scrollingElement?.scrollLeft ?? 0,
    y: document.scrollingElement?.scrollTop ?? 0,
  };
};
