// @ts-check
"use strict";

/**
 * Orders two cells by their figures, or by their text if they have none.
 * @param {HTMLElement} a
 * @param {HTMLElement} b
 * @returns {number}
 */
function compare(a, b) {
  if (a.dataset.value === undefined) return (a.textContent ?? "").localeCompare(b.textContent ?? "");
  return Number(a.dataset.value) - Number(b.dataset.value);
}

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const headings = [...table.rows[1].cells];
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const descending = heading.ariaSort === null ? column > 0 : heading.ariaSort === "ascending";
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
      const rows = [...table.tBodies[0].rows];
      rows.sort((a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column]));
      table.tBodies[0].append(...rows);
    });
  });
}

const functions = document.getElementById("functions");
if (functions instanceof HTMLTableElement) makeSortable(functions);
// A second click on the same row changes no address.
for (const link of document.querySelectorAll("a")) {
  link.addEventListener("click", () => document.getElementById("view")?.scrollIntoView());
}
