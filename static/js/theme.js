// The light and dark toggle. Choosing the system's own scheme goes back to following the system.
import { on, remember } from "./dom.js";

on("click", "[data-theme-toggle]", () => {
  const { dataset } = document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const [system, opposite] = dark ? ["dark", "light"] : ["light", "dark"];
  dataset.theme = [system, "system"].includes(dataset.theme) ? opposite : "system";
  remember("theme", dataset.theme);
});
