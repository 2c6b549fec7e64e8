"use strict";
const words = new Intl.Collator("en", { numeric: true });

// Numbers sort by their unrounded value. A cell without a value stays last both ways.
function compare(a, b, direction) {
  const [x, y] = [a.dataset.sort, b.dataset.sort];
  if (x === "" || y === "") return (x === "") - (y === "");
  return direction * (x && y ? x - y : words.compare(a.textContent, b.textContent));
}

for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const order = (a, b) => compare(a.cells[column], b.cells[column], direction);
      body.append(...[...body.rows].sort(order));
    });
  });
}

// In a notebook's frame, following "#finding-1" would load the notebook itself.
for (const link of document.querySelectorAll(".index a, nav a")) {
  link.addEventListener("click", (event) => {
    if (window === top) return;
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
