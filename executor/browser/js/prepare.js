// Runs before a document's own scripts, and leaves its DOM as it is.
() => {
  // A page may have a `stop` of its own.
  window[Symbol.for("ricefactor.stop")] = stop.bind(window);

  // A closed shadow root may hold a field or show a secret too.
  const roots = (window[Symbol.for("ricefactor.roots")] = new WeakMap());
  Element.prototype.attachShadow = new Proxy(Element.prototype.attachShadow, {
    apply: (attach, host, given) => roots.set(host, attach.apply(host, given)).get(host),
  });

  // A whole-page screenshot announces a resize that changes nothing, and menus close when they hear of one.
  const [width, height] = ["innerWidth", "innerHeight"].map((name) => window.__lookupGetter__(name).bind(window));
  for (const target of window === top ? [window, visualViewport] : []) {
    let known = `${width()} ${height()}`;
    const sift = (event) => {
      if (!event.isTrusted || event.target !== target) return;
      const size = `${width()} ${height()}`;
      if (size === known || size === "1 1") event.stopImmediatePropagation();
      else known = size;
    };
    target.addEventListener("resize", sift, true);
  }

  // A blinking caret would make two screenshots of the same page differ.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { caret-color: transparent !important }");
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
};
