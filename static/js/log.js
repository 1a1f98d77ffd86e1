// Streams a run's log into [data-log], resuming from the last line seen after a dropped connection.
import { each } from "./dom.js";
import { connect } from "./socket.js";

// The browser lays out only the blocks in view, which keeps a long, fast log smooth.
const BLOCK_LINES = 200;
const MAX_BLOCKS = 250;
const COLOUR_CODES = /\x1b\[[0-9;?]*[ -/]*[@-~]/g;
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

function lineElement({ seq, level, text }) {
  const line = document.createElement("div");
  line.className = "log-line";
  line.dataset.seq = seq;
  line.dataset.level = level.toLowerCase();
  line.textContent = text
    .replace(COLOUR_CODES, "")
    .replace(REORDERING, (character) => `[U+${character.charCodeAt(0).toString(16).toUpperCase()}]`);
  return line;
}

class LogView {
  waiting = [];
  lastSeq = 0;
  following = true;
  finished = false;
  trimmed = false;

  constructor(root) {
    this.pane = root.querySelector(".log");
    this.state = root.querySelector("[data-log-state]");
    this.followButton = root.querySelector("[data-log-follow]");
    this.followButton.addEventListener("click", () => this.follow(true));
    this.pane.addEventListener("scroll", () => this.noteScroll(), { passive: true });
    this.stop = connect(() => `${root.dataset.log}?after=${this.lastSeq}`, {
      onMessage: (message) => this.receive(message),
      onDrop: (event) => this.dropped(event),
    });
  }

  receive({ lines, status }) {
    if (!this.pane.isConnected) return this.stop();
    if (!this.waiting.length) requestAnimationFrame(() => this.draw());
    for (const line of lines) {
      if (line.seq <= this.lastSeq) continue;
      this.lastSeq = line.seq;
      this.waiting.push(line);
    }
    // A hidden tab draws nothing, so keep no more than could be shown.
    this.waiting.splice(0, this.waiting.length - BLOCK_LINES * (MAX_BLOCKS + 1));
    this.finished = status !== "queued" && status !== "running";
    if (this.finished) this.pane.dataset.empty = "This run wrote no log.";
  }

  dropped(event) {
    if (this.finished && event.code === 1000) this.stop();
    else this.state.textContent = "Reconnecting…";
  }

  draw() {
    let block = this.pane.lastElementChild;
    let room = block ? BLOCK_LINES - block.childElementCount : 0;
    for (const line of this.waiting.splice(0)) {
      if (!room) {
        block = this.pane.appendChild(Object.assign(document.createElement("div"), { className: "log-block" }));
        room = BLOCK_LINES;
      }
      block.append(lineElement(line));
      room -= 1;
    }
    while (this.pane.childElementCount > MAX_BLOCKS) {
      this.pane.firstElementChild.remove();
      this.trimmed = true;
    }
    const notes = [!this.finished && "Live", this.trimmed && "Earlier lines are in the download"];
    const text = notes.filter(Boolean).join(" · ");
    if (this.state.textContent !== text) this.state.textContent = text;
    if (this.following) this.follow(true);
  }

  noteScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.pane;
    if (scrollHeight - scrollTop - clientHeight < 8) this.follow(true);
    else if (scrollTop < this.followedTo) this.follow(false);
  }

  follow(following) {
    this.following = following;
    this.followButton.hidden = following;
    if (!following) return;
    this.pane.scrollTop = this.pane.scrollHeight;
    this.followedTo = this.pane.scrollTop;
  }
}

each("[data-log]", (root) => new LogView(root));
