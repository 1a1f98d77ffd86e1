// Shows <time> elements relative to now, with the exact local time on hover.
import { remember } from "./dom.js";

remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);

const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];
const MONTH = 30 * 86_400;
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

function describe(moment) {
  const seconds = (moment - Date.now()) / 1000;
  if (Math.abs(seconds) > MONTH) return day.format(moment);
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit ? relative.format(Math.round(seconds / size), unit) : "just now";
}

function update() {
  for (const element of document.querySelectorAll("time[datetime]")) {
    const moment = new Date(element.dateTime);
    const text = describe(moment);
    if (element.textContent !== text) Object.assign(element, { textContent: text, title: exact.format(moment) });
  }
}

// [data-ticking] holds the seconds that something had taken when the page was made.
const begun = new WeakMap();
function tick() {
  for (const element of document.querySelectorAll("[data-ticking]")) {
    if (!begun.has(element)) begun.set(element, Date.now() - 1000 * element.dataset.ticking);
    const seconds = Math.round((Date.now() - begun.get(element)) / 1000);
    element.textContent = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  }
}

update();
setInterval(tick, 1000);
setInterval(update, 30_000);
document.addEventListener("live:updated", update);
