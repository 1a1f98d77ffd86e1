// What a survey does inside one frame. It uses no timers, since the page's clock is paused.
// Boxes are [x, y, width, height] in the frame's viewport.
() => {
  const MAX_ITEMS = 20000;
  const NOTABLE = "a[href], button, input, select, textarea, h1, h2, h3, h4, h5, h6, img, video, iframe, table, form, dialog, [role]";
  const WORDS = { a: "link", img: "image", iframe: "frame", input: "field", textarea: "field", select: "field" };
  const TIMERS = ["setTimeout", "setInterval"];
  const masked = new Set();
  const root = document.scrollingElement ?? document.documentElement;
  const styleOf = (element) => getComputedStyle(element);
  const shown = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  const box = ({ x, y, width, height }) => [x, y, width, height];
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const hash = (text) => {
    let sum = 0;
    for (let at = 0; at < text.length; at++) sum = (sum * 31 + text.charCodeAt(at)) | 0;
    return sum;
  };

  function* elements(parent = document, path = "") {
    const counts = {};
    for (const element of [...(parent.shadowRoot?.children ?? []), ...parent.children]) {
      const name = element.localName;
      const here = `${path}/${name}${(counts[name] = (counts[name] ?? 0) + 1)}`;
      if (masked.has(element)) continue;
      yield [element, here];
      yield* elements(element, here);
    }
  }

  // Text of another length moves what stands beside it, so its place is the whole of its lines.
  const lines = (element, { y, height }) => {
    const inRow = (inner) => /flex|table-row/.test(styleOf(inner.parentElement).display) && styleOf(inner.parentElement).flexDirection === "row";
    let block = element;
    while (block.parentElement && (/inline|contents/.test(styleOf(block).display) || inRow(block))) block = block.parentElement;
    const { x, width } = block.getBoundingClientRect();
    return [x, y, width, height];
  };

  const label = (element) => {
    const button = element.matches("input[type=submit], input[type=button]");
    const kind = element.getAttribute("role") ?? (button ? "button" : /^h\d$/.test(element.localName) ? "heading" : WORDS[element.localName] ?? element.localName);
    const own = button ? element.value : element.matches("a, button, h1, h2, h3, h4, h5, h6") ? element.innerText : "";
    const name = element.ariaLabel || own || element.getAttribute("alt") || element.labels?.[0]?.innerText || element.getAttribute("placeholder") || element.title;
    return tidy(name) ? `${kind} “${tidy(name).slice(0, 80)}”` : kind;
  };

  const nextFrame = () => new Promise((resolve) => {
    const observer = new IntersectionObserver(() => resolve(observer.disconnect()));
    observer.observe(document.documentElement);
  });

  const scrolls = (element, axis, size) =>
    element[`scroll${size}`] > element[`client${size}`] + 1 && element[`client${size}`] > 0 && /auto|scroll/.test(styleOf(element)[`overflow${axis}`]);

  const drawing = (element) => {
    if (element.localName === "canvas") try { return element.toDataURL() } catch { /* It holds another origin's image. */ }
  };

  // All that a script or a scroll-driven animation is likely to change about how an element is drawn.
  const appearance = (element) => {
    const style = styleOf(element);
    const parts = [style.opacity, style.transform, style.translate, style.scale, style.rotate, style.clipPath, style.filter,
      style.color, style.backgroundColor, style.backgroundImage, style.width, style.height];
    for (const { name, value } of element.attributes) if (value) parts.push(name, value);
    for (const node of (element.shadowRoot ?? element).childNodes) if (node.nodeType === node.TEXT_NODE) parts.push(node.data);
    return hash([...parts, drawing(element)].join());
  };

  // How an element is painted, apart from its text, its size and its place.
  const paint = (element) => {
    const parts = [element.localName, element.currentSrc, element.getAttribute("d"), element.checked, element.disabled, drawing(element)];
    for (const pseudo of [null, "::before", "::after"]) {
      const style = getComputedStyle(element, pseudo);
      if (pseudo && style.content === "none") continue;
      parts.push(style.content, style.color, style.backgroundColor, style.backgroundImage, style.borderColor, style.borderStyle,
        style.borderWidth, style.borderRadius, style.boxShadow, style.opacity, style.fill, style.stroke, style.padding);
    }
    return hash(parts.join());
  };

  const inView = (element) => {
    const { top, bottom, left, right } = element.getBoundingClientRect();
    return bottom >= 0 && top <= innerHeight && right >= 0 && left <= innerWidth;
  };

  // The page's own timer functions while they are being watched, and the longest delay asked of them.
  let ownTimers = null;
  let longestDelay = 0;

  return {
    mask: (found) => found.forEach((element) => masked.add(element)),

    // Bring animations to their end, and have lazy content load now.
    calm() {
      const all = [...elements()].map(([element]) => element);
      for (const holder of [document, ...all.map((element) => element.shadowRoot).filter(Boolean)]) {
        for (const animation of holder.getAnimations()) {
          if (animation.timeline && !(animation.timeline instanceof DocumentTimeline)) continue;  // It follows the scrolling.
          try { animation.finish() } catch { animation.cancel() }
        }
      }
      for (const element of all) {
        if (element.loading === "lazy") element.loading = "eager";
        if (styleOf(element).contentVisibility === "auto") element.style.contentVisibility = "visible";
        if (element.localName === "video") { element.pause(); element.currentTime = 0 }
        if (element.localName === "svg") { element.pauseAnimations(); element.setCurrentTime(0) }
      }
    },

    // The frame's own scroller comes first. `seen` has the paths of elements that showed at another scroll position.
    scrollers(seen) {
      const paths = new Set(seen);
      return [root, ...[...elements()].filter(([element, path]) =>
        element !== root && element !== document.documentElement && (shown(element) || paths.has(path))
        && (scrolls(element, "Y", "Height") || scrolls(element, "X", "Width"))).map(([element]) => element)];
    },

    // A hash for each element that shows, by its path. It is JSON, which leaves the page much faster than an object.
    appearances: (everywhere) => JSON.stringify(Object.fromEntries([...elements()]
      .filter(([element]) => (everywhere || inView(element)) && shown(element))
      .map(([element, path]) => [path, appearance(element)]))),

    // The clock is paused, so a timer that is set between these two calls is a reaction to what the survey did.
    watchTimers() {
      longestDelay = 0;
      ownTimers = Object.fromEntries(TIMERS.map((name) => [name, window[name]]));
      for (const [name, own] of Object.entries(ownTimers)) {
        window[name] = (callback, delay, ...rest) => {
          longestDelay = Math.max(longestDelay, Number(delay) || 0);
          return own.call(window, callback, delay, ...rest);
        };
      }
    },
    stopWatchingTimers() {
      Object.assign(window, ownTimers);
      return longestDelay / 1000;
    },
    drawn: () => nextFrame().then(nextFrame),

    measure: (element) => ({
      name: element.id ? `#${element.id}` : `<${element.localName}>`,
      box: element === root ? [0, 0, innerWidth, innerHeight] : box(element.getBoundingClientRect()),
      isRoot: element === root,
      left: element.scrollLeft, top: element.scrollTop,
      width: element.scrollWidth, height: element.scrollHeight,
      shownWidth: element.clientWidth, shownHeight: element.clientHeight,
    }),

    // The most that can show of an element at once, given all that scrolls around it.
    room(element) {
      let [width, height] = [innerWidth, innerHeight];
      for (let outer = element; (outer = outer.assignedSlot ?? outer.parentElement ?? outer.getRootNode().host); ) {
        if (scrolls(outer, "X", "Width")) width = Math.min(width, outer.clientWidth);
        if (scrolls(outer, "Y", "Height")) height = Math.min(height, outer.clientHeight);
      }
      return [width, height];
    },

    // Brings a part of an element into view. Negative margins cut the element down to that part.
    reveal([element, [x, y, width, height]]) {
      const whole = element.getBoundingClientRect();
      const own = element.style.scrollMargin;
      element.style.scrollMargin = [-y, x + width - whole.width, y + height - whole.height, -x].map((side) => `${side}px`).join(" ");
      element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
      element.style.scrollMargin = own;
    },

    // A reversed column, or a page that reads from the right, scrolls from 0 into the negative.
    scroll([element, left, top]) {
      element.scrollTo({ left: -1e9, top: -1e9, behavior: "instant" });
      element.scrollTo({ left: element.scrollLeft + left, top: element.scrollTop + top, behavior: "instant" });
    },
    restore: ([element, left, top]) => element.scrollTo({ left, top, behavior: "instant" }),

    inventory() {
      const items = [{ path: "title", text: tidy(document.title), kind: "title" }];
      const hidden = {};
      const paints = [];
      const range = document.createRange();
      for (const [element, path] of elements()) {
        if (items.length > MAX_ITEMS) break;
        if (!shown(element)) {
          const text = tidy([...element.childNodes].filter((node) => node.nodeType === node.TEXT_NODE).map((node) => node.data).join(" "));
          if (text && element.checkVisibility()) hidden[path] = text;
          continue;
        }
        paints.push([paint(element), box(element.getBoundingClientRect())]);
        if (element.matches(NOTABLE)) items.push({ path: `${path}@`, text: label(element), kind: "element" });
        const style = styleOf(element);
        const look = [style.color, style.backgroundColor, style.font, style.textDecorationLine].join();
        if (element.matches("input:not([type=password], [type=checkbox], [type=radio]), textarea") && element.value) {
          items.push({ path, text: tidy(element.value), kind: "text", look, box: box(element.getBoundingClientRect()) });
        }
        [...(element.shadowRoot ?? element).childNodes].forEach((node, index) => {
          if (node.nodeType !== node.TEXT_NODE || !tidy(node.data)) return;
          range.selectNodeContents(node);
          const place = range.getBoundingClientRect();
          if (place.width) items.push({ path: `${path}:${index}`, text: tidy(node.data), kind: "text", look, box: lines(element, place), own: box(place) });
        });
      }
      const covers = [...masked].filter(shown).map((element) =>
        styleOf(element).display === "inline" ? lines(element, element.getBoundingClientRect()) : box(element.getBoundingClientRect()));
      return JSON.stringify({ items, covers, hidden, paints });
    },
  };
};
