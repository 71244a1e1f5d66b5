"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const toggles = all("[data-toggle]");
const curves = all("[data-model]");
const curveName = document.getElementById("curve-name");
const modelsOf = (buttons) => new Set(buttons.map((toggle) => toggle.dataset.toggle));
const spare = () => modelsOf(all(".spare"));
const REACH = 12; // How near the pointer must be to a curve, in pixels.
let hidden = spare();

function refresh() {
  for (const curve of curves) curve.classList.toggle("hidden", hidden.has(curve.dataset.model));
  for (const toggle of toggles) toggle.setAttribute("aria-pressed", !hidden.has(toggle.dataset.toggle));
  highlight(null);
}

// Fade a figure's other curves or, without a model, restore them.
function highlight(model, figure = document) {
  const shown = model !== null && !hidden.has(model);
  for (const curve of all("[data-model]", figure)) {
    curve.classList.toggle("faded", shown && curve.dataset.model !== model);
  }
  curveName.textContent = "";
}

function name(curve, { x, y }) {
  const [figure, model] = [curve.closest("figure"), curve.dataset.model];
  highlight(model, figure);
  curveName.textContent = all("[data-toggle]", figure).find((each) => each.dataset.toggle === model).textContent;
  curveName.style.left = "0";
  const room = document.documentElement.clientWidth - curveName.offsetWidth - 4;
  curveName.style.left = `${scrollX + Math.max(Math.min(x + 8, room), 0)}px`;
  curveName.style.top = `${scrollY + y - curveName.offsetHeight - 8}px`;
}

const drawn = (panel) => all("[data-model]", panel).filter((curve) => curve.getClientRects().length && corners(curve).length);

// A curve is a path of straight lines. These are their ends, on the screen.
function corners(curve) {
  const numbers = curve.querySelector(":scope > path[d]")?.getAttribute("d").match(/-?[\d.]+/g) ?? [];
  const matrix = curve.getScreenCTM();
  return numbers.flatMap((x, i) => (i % 2 ? [] : new DOMPoint(x, numbers[i + 1]).matrixTransform(matrix)));
}

function distance(curve, { x, y }) {
  const gaps = corners(curve).map((a, i, points) => {
    const b = points[i + 1] ?? a;
    const [dx, dy] = [b.x - a.x, b.y - a.y];
    const along = Math.min(Math.max(((x - a.x) * dx + (y - a.y) * dy) / (dx * dx + dy * dy) || 0, 0), 1);
    return Math.hypot(a.x + along * dx - x, a.y + along * dy - y);
  });
  return Math.min(...gaps);
}

// The last point of a curve that is inside its plot.
function end(curve) {
  const [points, box] = [corners(curve), curve.closest("svg").getBoundingClientRect()];
  return points.findLast(({ x, y }) => x < box.right && box.top < y && y < box.bottom) ?? points[0];
}

for (const panel of all("[role=img]").filter((each) => each.querySelector("[data-model]"))) {
  const clear = () => highlight(null, panel);
  let place = 0;
  const step = (by) => {
    const own = drawn(panel).reverse();
    place = (place + by + own.length) % own.length || 0;
    if (own.length) name(own[place], end(own[place]));
  };
  const point = (event) => {
    const near = drawn(panel).map((curve) => [distance(curve, event), curve]).sort((a, b) => a[0] - b[0])[0];
    if (near?.[0] < REACH) name(near[1], event);
    else clear();
  };
  panel.tabIndex = 0;
  panel.setAttribute("aria-description", "The left and right arrows name each curve.");
  panel.addEventListener("pointermove", point);
  panel.addEventListener("click", point);
  panel.addEventListener("mouseleave", clear);
  panel.addEventListener("blur", clear);
  panel.addEventListener("focus", () => panel.matches(":focus-visible") && step(0));
  panel.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") clear();
    if (key === "ArrowLeft" || key === "ArrowRight") step(key === "ArrowLeft" ? -1 : 1);
  });
}

for (const toggle of toggles) {
  const [figure, model] = [toggle.closest("figure"), toggle.dataset.toggle];
  toggle.addEventListener("click", () => {
    if (!hidden.delete(model)) hidden.add(model);
    refresh();
  });
  toggle.addEventListener("pointerenter", () => highlight(model, figure));
  toggle.addEventListener("focus", () => {
    const curve = drawn(figure).find((each) => each.dataset.model === model);
    if (curve && toggle.matches(":focus-visible")) name(curve, end(curve));
  });
  for (const type of ["pointerleave", "blur"]) toggle.addEventListener(type, () => highlight(null, figure));
}

for (const button of all("[data-all]")) {
  button.addEventListener("click", () => {
    hidden = { show: new Set(), hide: modelsOf(toggles), shortlist: spare() }[button.dataset.all];
    refresh();
  });
}

for (const button of all("[aria-expanded]")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false");
  });
}
