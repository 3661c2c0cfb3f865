// Sorting and filtering. The page is complete without it.
const FEWEST_TO_SORT = 4, FEWEST_TO_FILTER = 13;
const collator = new Intl.Collator(undefined, {numeric: true});

function sortKey(cell, numeric) {
  const text = cell.firstChild?.textContent.trim() ?? "";
  return numeric ? parseFloat(text.replaceAll(",", "")) : text;
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const numeric = heading.classList.contains("n"), body = table.tBodies[0];
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...body.rows].map(row => [sortKey(row.cells[heading.cellIndex], numeric), row]);
  // Undefined values go last in either direction.
  keyed.sort(([a], [b]) => numeric ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * collator.compare(a, b));
  body.append(...keyed.map(([, row]) => row));
}

function addFilter(table) {
  const rows = [...table.tBodies[0].rows];
  const box = Object.assign(document.createElement("input"), {type: "search", placeholder: `Filter ${rows.length} rows`});
  const status = document.createElement("output"), bar = document.createElement("p");
  box.setAttribute("aria-label", box.placeholder);
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of rows) {
      const words = [...row.querySelectorAll("td:not(.n)")].map(cell => cell.textContent).join(" ");
      row.hidden = !words.toLowerCase().includes(wanted);
    }
    status.value = wanted && `${rows.filter(row => !row.hidden).length} of the ${rows.length} rows on this page`;
  });
  bar.className = "filter";
  bar.append(box, status);
  table.parentNode.before(bar);
}

for (const table of document.querySelectorAll("table.data")) {
  const count = table.tBodies[0].rows.length;
  if (count >= FEWEST_TO_FILTER) addFilter(table);
  if (count < FEWEST_TO_SORT) continue;
  for (const heading of table.querySelectorAll("th:not(.sparkline, :empty)")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
  }
}
