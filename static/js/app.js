// Loaded by every page. Each module attaches itself to the data attributes it owns.
import "./controls.js";
import "./drafts.js";
import "./keys.js";
import "./live.js";
import "./log.js";
import "./refused.js";
import "./theme.js";
import "./time.js";
