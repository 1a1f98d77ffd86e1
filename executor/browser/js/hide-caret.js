// A blinking caret would make two screenshots of the same page differ. This leaves the DOM as it is.
() => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { caret-color: transparent !important }");
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
};
