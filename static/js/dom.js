// Event helpers that keep working when parts of the page are swapped.

/** Call handler(element, event) for events inside any element matching the selector, now or later. */
export function on(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}

/** Call setUp once for each matching element, including those that a live refresh brings. */
export function each(selector, setUp) {
  const seen = new WeakSet();
  const scan = () => {
    for (const element of document.querySelectorAll(selector)) {
      if (seen.has(element)) continue;
      seen.add(element);
      setUp(element);
    }
  };
  document.addEventListener("live:updated", scan);
  scan();
}

/** Keep a display preference where the server can read it, so pages arrive already in that state. */
export function remember(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}
