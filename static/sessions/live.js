// Shows a session's browser, and passes on the mouse and keyboard of the person who has the controls.
import { each } from "../js/dom.js";
import { connect } from "../js/socket.js";
import { questionForm } from "./question.js";

const BUTTONS = ["left", "middle", "right"];
const MOVE_MS = 50;
const DOUBLE_MS = 400;
// On a narrower screen the picture starts at full size, since its text could not be read if it were fitted.
const NARROW_PX = 700;

each("[data-live-view]", (view) => {
  const [image, status, keys, fullSize] = ["img", "[role=status]", "textarea", "[data-full-size]"].map((part) => view.querySelector(`.live-stage ${part}`));
  const state = () => view.querySelector("[data-state]").dataset.state;
  let line, stop, pressed;
  let movedAt = 0;
  let scrolled = null;

  const send = (message) => line?.readyState === WebSocket.OPEN && line.send(JSON.stringify(message));
  const give = (gesture) => state() === "mine" && send(gesture);
  const question = questionForm(view.querySelector(".live-question"), (answer) => {
    give(answer);
    keys.focus({ preventScroll: true });
  });
  // At full size a finger pans the picture, so only a tap reaches the page.
  const pans = (event) => event.pointerType === "touch" && fullSize.checked;
  fullSize.checked = innerWidth < NARROW_PX;

  function onMessage(message, socket) {
    line = socket;
    status.textContent = message.error ?? "";
    if (!message.number) return;
    question.show(message.question);
    const src = `data:image/jpeg;base64,${message.image}`;
    if (message.image && src !== image.src) Object.assign(image, { src, hidden: false });
    else send({ kind: "next" });
  }

  function follow() {
    view.hidden = state() === "over";
    keys.disabled = state() !== "mine";
    view.classList.toggle("mine", !keys.disabled);
    question.allow(!keys.disabled);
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
  function press(event) {
    if (keys.disabled) return;
    const at = point(event);
    const again = pressed && event.timeStamp - pressed.time < DOUBLE_MS && Math.hypot(at.x - pressed.x, at.y - pressed.y) < 5;
    pressed = { ...at, time: event.timeStamp, count: again ? (pressed.count % 3) + 1 : 1 };
    if (!pans(event)) image.setPointerCapture(event.pointerId);
    keys.focus({ preventScroll: true });
    give({ kind: "down", ...at, button: BUTTONS[event.button] ?? "left", count: pressed.count });
  }
  image.addEventListener("pointerdown", (event) => pans(event) || press(event));
  image.addEventListener("pointerup", (event) => {
    if (pans(event)) press(event);
    give({ kind: "up", ...point(event) });
  });
  for (const button of view.querySelectorAll("[data-scroll]")) {
    button.addEventListener("click", () => give({ kind: "wheel", x: 0, y: Number(button.dataset.scroll) }));
  }
  image.addEventListener("pointermove", (event) => {
    if (pans(event) || event.timeStamp - movedAt < MOVE_MS) return;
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
