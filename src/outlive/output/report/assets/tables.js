// Rows without a number stay last in either direction.
function comparing(heading, sign) {
  const cell = (row) => row.cells[heading.cellIndex];
  if (!heading.classList.contains("number")) {
    return (a, b) => sign * cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
  }
  const value = (row) => Number(cell(row).dataset.value?.replace("inf", "Infinity"));
  return (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
}

// A third click restores the first order. Fixed rows keep their places throughout.
for (const heading of all("thead button").map((button) => button.parentElement)) {
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows];
  const isFixed = (row) => "fixed" in row.dataset;
  heading.addEventListener("click", () => {
    const order = { null: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort")];
    const moving = rows.filter((row) => !isFixed(row));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    if (order) {
      heading.setAttribute("aria-sort", order);
      moving.sort(comparing(heading, order === "ascending" ? 1 : -1));
    }
    body.append(...rows.map((row) => (isFixed(row) ? row : moving.shift())));
  });
}

for (const scroller of all(".scroller")) {
  const mark = () => {
    const beyond = scroller.scrollWidth - scroller.clientWidth;
    scroller.parentElement.classList.toggle("overflows", beyond > 1);
    scroller.parentElement.classList.toggle("continues", beyond - scroller.scrollLeft > 1);
  };
  new ResizeObserver(mark).observe(scroller);
  scroller.addEventListener("scroll", mark);
}

// Collapsed tables are printed too.
addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
});
