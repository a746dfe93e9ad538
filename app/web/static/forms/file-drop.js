// Gathering files by dropping or choosing them, in as many goes as it takes.

import { button, el, fill } from "../dom.js";
import { bytes } from "../format.js";
import { hint } from "../widgets/notices.js";

/** Returns `{element, files}`; `files()` lists what has been gathered. */
export function fileDrop({ prompt, help, multiple }) {
  const files = new Map();
  const list = el("ul", { class: "files" });
  const input = el("input", { type: "file", multiple, onchange: () => add(input.files) });

  function add(more) {
    if (!multiple) files.clear();
    for (const file of [...more].slice(0, multiple ? Infinity : 1)) files.set(file.name, file);
    // Or choosing a file again after removing it would be no change.
    input.value = "";
    draw();
  }

  function draw() {
    const item = ({ name, size }) => {
      const drop = button("Remove", () => forget(name), { class: "quiet", "aria-label": `Remove ${name}` });
      return el("li", {}, el("span", {}, name), el("span", { class: "hint" }, bytes(size)), drop);
    };
    fill(list, [...files.values()].map(item));
  }

  function forget(name) {
    files.delete(name);
    draw();
    input.focus();
  }

  function onDrag(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop" && !input.matches(":disabled")) add(event.dataTransfer.files);
  }

  const listeners = { ondragover: onDrag, ondragleave: onDrag, ondrop: onDrag };
  const zone = el("label", { class: "drop", ...listeners }, input, el("strong", {}, prompt), hint(help));
  return { element: [zone, list], files: () => [...files.values()] };
}
