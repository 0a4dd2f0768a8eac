// @ts-check
"use strict";

/**
 * A line is its text, its comment, the number of its origin in the source, and whether it is a label.
 * A heat is the position of a line, a text for it, and a weight for the lines from there on.
 * @typedef {[string, string, number | null, boolean]} StoredLine
 * @typedef {{title: string, kind: string, isOpen: boolean, lines: number[], heats: [number, string, number][]}} Column
 * @typedef {{title: string, notes: string[], variables: string[][], lines: StoredLine[], columns: Column[]}} FunctionData
 * @typedef {{origin: number | null, value: string | null}} Marks
 * @typedef {{column: Column, section: HTMLElement, button: HTMLElement, found: HTMLElement, body: HTMLElement}} Pane
 */

/** A value of the IR, a block or label, a slot of bytecode, or a register. */
const VALUE = /(\$\d+(?:\.\d+)?|\.L[0-9a-f]+|\b(?:[vbs]\d+|acc|[xy]mm\d+|r\d+[dwb]?|[re](?:[abcd]x|[sd]i))\b)/;

/** The browser lays out only those groups of so many lines that can be seen. */
const LINES_PER_GROUP = 100;

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * The name that a value has in every stage, and a register in every width.
 * @param {string} word
 * @returns {string}
 */
function valueKey(word) {
  return word.replace(/^\$\d+\./, "v").replace(/^e/, "r").replace(/^(r\d+)[dwb]$/, "$1").replace(/^ymm/, "xmm");
}

/**
 * @param {StoredLine} line
 * @param {boolean} hasValues
 * @returns {HTMLElement}
 */
function drawLine([text, comment, origin, isLabel], hasValues) {
  const line = element("div", isLabel ? "line label" : "line");
  if (origin !== null) line.dataset.origin = String(origin);
  (hasValues ? text.split(VALUE) : [text]).forEach((part, position) => {
    if (position % 2 === 0) return line.append(part);
    line.appendChild(element("span", "", part)).dataset.value = valueKey(part);
  });
  if (comment) line.append(element("i", "", `  ; ${comment}`));
  return line;
}

/**
 * @param {FunctionData} data
 * @param {Pane} pane
 */
function drawColumn(data, { column, body }) {
  const lines = column.lines.map((number) => drawLine(data.lines[number], column.kind === "code"));
  const hottest = column.heats.reduce((most, [, , weight]) => Math.max(most, weight), 1);
  column.heats.forEach(([start, text, weight], position) => {
    lines[start].dataset.heat = text;
    const level = Math.ceil(4 * Math.sqrt(weight / hottest) - 0.2);
    for (const line of lines.slice(start, column.heats[position + 1]?.[0])) {
      if (level > 0 && !line.classList.contains("label")) line.classList.add(`heat${level}`);
    }
  });
  body.style.setProperty("--gutter", `${column.heats.reduce((most, [, text]) => Math.max(most, text.length), 0)}ch`);
  for (let start = 0; start < lines.length; start += LINES_PER_GROUP) {
    body.append(element("div", "group", ...lines.slice(start, start + LINES_PER_GROUP)));
  }
}

/**
 * Marks what is selected in a column and brings it into sight. Open or not, the column says how many lines that is.
 * @param {FunctionData} data
 * @param {Pane} pane
 * @param {Marks} marks
 * @param {boolean} mayScroll
 */
function markColumn(data, { column, found, body }, { origin, value }, mayScroll) {
  /** @param {StoredLine} line */
  const mentions = ([text]) => text.split(VALUE).some((part, position) => position % 2 === 1 && valueKey(part) === value);
  const lines = column.lines.map((number) => data.lines[number]);
  const ofValue = value !== null && column.kind === "code" ? lines.filter(mentions).length : 0;
  const count = ofValue || lines.filter((line) => origin !== null && line[2] === origin).length;
  found.textContent = count > 0 ? String(count) : "";

  for (const old of body.querySelectorAll(".marked")) old.classList.remove("marked");
  const marked = body.querySelectorAll(`[data-origin="${origin}"], [data-value="${value}"]`);
  for (const own of marked) own.classList.add("marked");
  const first = body.querySelector("span.marked")?.parentElement ?? marked[0];
  if (first === undefined || !mayScroll) return;
  const distance = first.getBoundingClientRect().top - body.getBoundingClientRect().top;
  if (distance < 0 || distance > body.clientHeight - 20) body.scrollTop += distance - body.clientHeight / 3;
}

/**
 * @param {FunctionData} data
 * @returns {HTMLElement[]}
 */
function drawColumns(data) {
  /** @type {Marks} */
  let marks = { origin: null, value: null };
  /** @type {Pane[]} */
  const panes = data.columns.map((column) => {
    const [found, body] = [element("b", "found"), element("div", "lines")];
    const button = element("button", "", column.title, found);
    return { column, section: element("section", "", button, body), button, found, body };
  });
  /**
   * @param {Pane} pane
   * @param {boolean} isOpen
   */
  const open = (pane, isOpen) => {
    pane.section.classList.toggle("open", isOpen);
    pane.button.ariaExpanded = String(isOpen);
    if (isOpen && !pane.body.hasChildNodes()) drawColumn(data, pane);
    if (isOpen) markColumn(data, pane, marks, true);
  };
  for (const pane of panes) {
    open(pane, pane.column.isOpen);
    pane.button.addEventListener("click", () => open(pane, pane.button.ariaExpanded !== "true"));
    pane.body.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLElement)) return;
      const line = target.closest(".line");
      const origin = line instanceof HTMLElement && line.dataset.origin ? Number(line.dataset.origin) : null;
      marks = { origin, value: target.dataset.value ?? null };
      for (const other of panes) markColumn(data, other, marks, other !== pane);
    });
  }
  const [all, few] = [element("button", "", "Open every stage"), element("button", "", "Close the stages")];
  all.addEventListener("click", () => panes.forEach((pane) => open(pane, true)));
  few.addEventListener("click", () => panes.forEach((pane) => open(pane, pane.column.isOpen)));
  return [
    element("p", "tools", "Select a line or a value to mark it in every stage, and a stage's name to open it. ", all, few),
    element("div", "stages", ...panes.map((pane) => pane.section)),
  ];
}

/**
 * @param {string[][]} variables
 * @returns {HTMLElement}
 */
function drawVariables(variables) {
  /** @type {(tag: string, cells: string[]) => HTMLElement} */
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const table = element("table", "words", element("thead", "", row("th", ["variable", "of", "kind", "reason"])));
  const details = element("details", "", element("summary", "", `Variables: ${variables.length}`), element("div", "scroll", table));
  details.addEventListener("toggle", () => variables.forEach((cells) => table.append(row("td", cells))), { once: true });
  return details;
}

/** Shows the function that the address names, or else the first. */
function showFunction() {
  const view = document.getElementById("view");
  const chosen = document.getElementById(`data-${location.hash.slice(1)}`);
  const stored = chosen ?? document.querySelector("script[type='application/json']");
  if (view === null || stored === null) return;
  /** @type {FunctionData} */
  const data = JSON.parse(stored.textContent ?? "");
  const title = view.dataset.titled === undefined ? [] : [element("h2", "", data.title)];
  view.replaceChildren(...title, ...drawColumns(data), element("p", "", data.notes.join(" ")));
  if (data.variables.length > 0) view.append(drawVariables(data.variables));
  if (chosen !== null) view.scrollIntoView();
}

addEventListener("hashchange", showFunction);
showFunction();
