// Sorting, filtering and unfolding. The page is complete without it.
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
      const words = [...row.querySelectorAll("td:not(.n)")].map(cell => `${cell.textContent} ${cell.title}`).join(" ");
      row.hidden = !words.toLowerCase().includes(wanted);
    }
    status.value = wanted && `Filtered by “${wanted}”: ${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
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


// A link's target may be inside a folded part.
document.addEventListener("click", event => {
  const address = event.target.closest(".links a")?.getAttribute("href");
  if (!address) return;
  const target = document.querySelector(address);
  for (let part = target; part; part = part.parentNode.closest("details")) part.open = true;
  // In a notebook's frame, following the address would load the notebook's own page.
  if (location.protocol === "about:") {
    event.preventDefault();
    target.scrollIntoView();
  }
});

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of folded) part.open = false;
});
