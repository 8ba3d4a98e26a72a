"use strict";
// Every handler is the document's, so that a part of the page can be replaced.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const found = event.target.closest?.(selector);
    if (found) handle(found, event);
  });
}

// A plot's cursor is at one step, and selects those from its anchor to there.
const chartOf = (plot) => (plot.chart ??= JSON.parse(plot.dataset.chart));

function selection(plot) {
  const anchor = plot.anchor ?? plot.at;
  return [Math.min(anchor, plot.at), Math.max(anchor, plot.at) + 1];
}

function moveCursor(plot, at) {
  const { steps, lines } = chartOf(plot), tip = plot.querySelector("output"), cursor = plot.querySelector(".cursor");
  plot.at = Math.max(0, Math.min(at, steps.length - 1));
  const [first, end] = selection(plot), share = (count) => `${(100 * count) / steps.length}%`;
  cursor.setAttribute("x", share(first));
  cursor.setAttribute("width", share(end - first));
  tip.textContent = [steps[plot.at], ...lines.map((line) => `${line.name}: ${line.values[plot.at]}`)].join("\n");
  tip.hidden = false;
  // It stands on the roomier side of the cursor, and within the plot if it can.
  const step = plot.clientWidth / steps.length, width = tip.offsetWidth + 16;
  tip.style.left = `${Math.min(Math.max(plot.at < steps.length / 2 ? (plot.at + 1) * step : plot.at * step - width, -60), plot.clientWidth - width + 14)}px`;
}

function hideCursor(plot) {
  plot.anchor = undefined;
  plot.querySelector("output").hidden = true;
  plot.querySelector(".cursor").removeAttribute("width");
}

function zoom(plot) {
  const { from, step } = chartOf(plot), [first, end] = selection(plot);
  plot.anchor = undefined;
  if (end - first > 1) plot.dispatchEvent(new CustomEvent("zoom", { bubbles: true, detail: [first, end].map((at) => new Date(from + at * step)) }));
}

function follow(plot, event) {
  const box = plot.getBoundingClientRect();
  moveCursor(plot, Math.floor(((event.clientX - box.left) / box.width) * chartOf(plot).steps.length));
}

on("pointermove", ".plot", follow);
on("pointerdown", ".plot", (plot, event) => {
  follow(plot, event);
  if (event.pointerType === "touch" || event.button !== 0 || !chartOf(plot).step) return; // a finger reads values
  plot.anchor = plot.at;
  plot.setPointerCapture(event.pointerId);
});
on("pointerup", ".plot", zoom);
on("pointerout", ".plot", (plot, event) => event.pointerType === "touch" || plot.contains(event.relatedTarget) || hideCursor(plot));
on("focusout", ".plot", hideCursor);
on("keydown", ".plot", (plot, event) => {
  const count = chartOf(plot).steps.length, at = plot.at ?? count - 1;
  const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -12, PageDown: 12, Home: -count, End: count }[event.key];
  if (event.key === "Enter") zoom(plot);
  if (!move) return;
  event.preventDefault();
  plot.anchor = event.shiftKey && chartOf(plot).step ? plot.anchor ?? at : undefined;
  moveCursor(plot, at + move);
});

// What was not measured sorts last either way.
function sortBy(heading, order) {
  const body = heading.closest("table").tBodies[0], sign = order === "ascending" ? 1 : -1;
  for (const other of heading.parentNode.children) other.ariaSort = other === heading ? order : null;
  body.append(...[...body.rows].sort((...rows) => {
    const [a, b] = rows.map((row) => row.cells[heading.cellIndex]), isMissing = (cell) => cell.textContent.trim() === "–";
    return isMissing(a) - isMissing(b) || sign * (a.dataset.key ? a.dataset.key - b.dataset.key : a.textContent.localeCompare(b.textContent, undefined, { numeric: true }));
  }));
}

on("click", "button.sort", (button) => sortBy(button.parentNode, button.parentNode.ariaSort === "ascending" ? "descending" : "ascending"));
