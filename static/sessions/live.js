// Shows a session's browser, and passes on the mouse and keyboard of the person who has the controls.
import { each } from "../js/dom.js";
import { connect } from "../js/socket.js";

const BUTTONS = ["left", "middle", "right"];
const MOVE_MS = 50;
const DOUBLE_MS = 400;

each("[data-live-view]", (view) => {
  const [image, status, keys] = view.querySelector(".live-stage").children;
  const state = () => view.querySelector("[data-state]").dataset.state;
  let line, stop, pressed;
  let movedAt = 0;
  let scrolled = null;

  const send = (message) => line?.readyState === WebSocket.OPEN && line.send(JSON.stringify(message));
  const give = (gesture) => state() === "mine" && send(gesture);

  function onMessage(message, socket) {
    line = socket;
    status.textContent = message.error ?? "";
    if (message.image) Object.assign(image, { src: `data:image/jpeg;base64,${message.image}`, hidden: false });
  }

  function follow() {
    view.hidden = state() === "over";
    keys.disabled = state() !== "mine";
    view.classList.toggle("mine", !keys.disabled);
    if (view.hidden) stop = stop?.();
    else stop ??= connect(() => view.dataset.liveView, { onMessage, onDrop: () => (status.textContent = "Reconnecting…") });
  }

  function point(event) {
    const box = image.getBoundingClientRect();
    const scale = image.naturalWidth / box.width;
    return { x: Math.round((event.clientX - box.left) * scale), y: Math.round((event.clientY - box.top) * scale) };
  }

  // The next frame is asked for once this one is drawn, so a hidden tab asks for none.
  image.addEventListener("load", () => requestAnimationFrame(() => send({ kind: "next" })));
  image.addEventListener("contextmenu", (event) => keys.disabled || event.preventDefault());
  image.addEventListener("mousedown", (event) => keys.disabled || event.preventDefault());
  image.addEventListener("pointerdown", (event) => {
    if (keys.disabled) return;
    const at = point(event);
    const again = pressed && event.timeStamp - pressed.time < DOUBLE_MS && Math.hypot(at.x - pressed.x, at.y - pressed.y) < 5;
    pressed = { ...at, time: event.timeStamp, count: again ? (pressed.count % 3) + 1 : 1 };
    image.setPointerCapture(event.pointerId);
    keys.focus({ preventScroll: true });
    give({ kind: "down", ...at, button: BUTTONS[event.button] ?? "left", count: pressed.count });
  });
  image.addEventListener("pointerup", (event) => give({ kind: "up", ...point(event) }));
  image.addEventListener("pointermove", (event) => {
    if (event.timeStamp - movedAt < MOVE_MS) return;
    movedAt = event.timeStamp;
    give({ kind: "move", ...point(event) });
  });
  image.addEventListener("wheel", (event) => {
    if (keys.disabled) return;
    event.preventDefault();
    if (!scrolled) setTimeout(() => { give({ kind: "wheel", ...scrolled }); scrolled = null; }, MOVE_MS);
    scrolled = { x: (scrolled?.x ?? 0) + Math.round(event.deltaX), y: (scrolled?.y ?? 0) + Math.round(event.deltaY) };
  }, { passive: false });

  // Text arrives as input, which also serves pasting, accents and phones' keyboards. Other keys go by name.
  function passText(event) {
    if (event.isComposing || !keys.value) return;
    give({ kind: "text", text: keys.value });
    keys.value = "";
  }
  keys.addEventListener("input", passText);
  keys.addEventListener("compositionend", passText);
  keys.addEventListener("keydown", (event) => {
    const chord = (event.ctrlKey || event.metaKey) && !event.altKey;
    const isText = event.key.length === 1 && (!chord || event.key === "v");
    if (isText || event.isComposing || /^(Shift|Control|Alt|AltGraph|Meta|CapsLock|Dead|Unidentified|Process)$/.test(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape" && event.shiftKey) return keys.blur();
    give({ kind: "key", text: [chord && "Control", event.shiftKey && "Shift", event.key].filter(Boolean).join("+") });
  });

  document.addEventListener("live:updated", follow);
  follow();
});
