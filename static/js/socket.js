// A WebSocket that comes back after it drops.
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 10_000;

/** Connect to path(), asked again at every attempt. Returns a function that closes for good. */
export function connect(path, { onMessage, onOpen, onDrop }) {
  let socket;
  let stopped = false;
  let delay = FIRST_RETRY_MS;

  function open() {
    if (stopped) return;
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + path());
    socket.onopen = () => onOpen?.();
    socket.onmessage = (event) => {
      delay = FIRST_RETRY_MS;
      onMessage(JSON.parse(event.data), socket);
    };
    socket.onclose = (event) => {
      onDrop?.(event);
      setTimeout(open, delay);
      delay = Math.min(delay * 2, LAST_RETRY_MS);
    };
  }

  open();
  return () => {
    stopped = true;
    socket.close();
  };
}
