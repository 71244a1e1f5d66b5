"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const toggles = all("[data-toggle]");
const marks = all("[data-model]");
const hidden = new Set();

function refresh() {
  for (const mark of [...marks, ...all("[data-row]")]) {
    mark.classList.toggle("hidden", hidden.has(mark.dataset.model ?? mark.dataset.row));
  }
  for (const toggle of toggles) toggle.setAttribute("aria-pressed", !hidden.has(toggle.dataset.toggle));
  highlight(null);
}

function highlight(model) {
  const shown = model !== null && !hidden.has(model);
  for (const mark of marks) mark.classList.toggle("faded", shown && mark.dataset.model !== model);
}

for (const toggle of toggles) {
  const model = toggle.dataset.toggle;
  toggle.addEventListener("click", () => {
    if (!hidden.delete(model)) hidden.add(model);
    refresh();
  });
  toggle.addEventListener("pointerenter", () => highlight(model));
  toggle.addEventListener("pointerleave", () => highlight(null));
}

for (const button of all("[data-all]")) {
  button.addEventListener("click", () => {
    hidden.clear();
    if (button.dataset.all === "hide") toggles.forEach((toggle) => hidden.add(toggle.dataset.toggle));
    refresh();
  });
}

// Rows without a number stay last in either direction.
function comparing(heading, sign) {
  const cell = (row) => row.cells[heading.cellIndex];
  if (!heading.classList.contains("number")) {
    return (a, b) => sign * cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
  }
  const value = (row) => Number(cell(row).dataset.value?.replace("inf", "Infinity"));
  return (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
}

for (const heading of all("thead th")) {
  heading.addEventListener("click", () => {
    const ascending = heading.getAttribute("aria-sort") !== "ascending";
    const body = heading.closest("table").tBodies[0];
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    body.append(...[...body.rows].sort(comparing(heading, ascending ? 1 : -1)));
  });
}
