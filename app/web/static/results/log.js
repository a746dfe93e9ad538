// A job's log.

import { el, fill } from "../dom.js";
import { card } from "../widgets/layout.js";

const LINES_SHOWN = 2000;

/** Returns `{element, update}`. It follows the end of the log unless the reader has scrolled up. */
export function logPanel(text) {
  const lines = el("pre", { class: "log", role: "region", "aria-label": "Log", tabindex: 0 });

  function update(latest) {
    const all = latest.trimEnd().split("\n");
    const left = all.length - LINES_SHOWN;
    const shown = (left > 0 ? `(${left} earlier lines)\n` : "") + all.slice(-LINES_SHOWN).join("\n") || "Nothing yet.";
    if (shown === lines.textContent) return;
    const following = lines.scrollTop + lines.clientHeight >= lines.scrollHeight - 8;
    fill(lines, shown);
    if (following) requestAnimationFrame(() => lines.scrollTo(0, lines.scrollHeight));
  }

  update(text);
  return { element: card("Log", lines), update };
}
