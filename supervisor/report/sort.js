// Sorts a table by the column whose heading is clicked. A long table is several <table>s in one
// .rows, so its rows are dealt out again among them. A cell's data-n is its number, and a cell
// that shows "-" has no value and goes last in either direction.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });
const unsorted = new Map();

function keyOf(cell) {
  if ("n" in cell.dataset) return Number(cell.dataset.n);
  const text = cell.textContent.trim();
  return text === "-" ? null : text;
}

function compare(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return typeof a === "number" ? -sign : sign;
  return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
}

function sort(group, heading) {
  const column = heading.cellIndex;
  const order = heading.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
  const bodies = [...group.querySelectorAll("tbody")];
  const sizes = bodies.map((body) => body.rows.length);
  if (!unsorted.has(group)) unsorted.set(group, bodies.flatMap((body) => [...body.rows]));
  const entries = unsorted.get(group).map((row) => ({ row, key: keyOf(row.cells[column]) }));
  entries.sort((a, b) => compare(a.key, b.key, order === "ascending" ? 1 : -1));
  for (const body of bodies) body.replaceChildren();
  bodies.forEach((body, i) => body.append(...entries.splice(0, sizes[i]).map(({ row }) => row)));
  for (const other of group.querySelectorAll("thead tr:last-child th")) {
    if (other.cellIndex === column) other.setAttribute("aria-sort", order);
    else other.removeAttribute("aria-sort");
  }
}

for (const heading of document.querySelectorAll(".rows thead tr:last-child th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sort(heading.closest(".rows"), heading));
}
