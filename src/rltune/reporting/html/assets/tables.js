// Sorts and filters tables. The history entry keeps that and the ticks, so that Back restores them.

const view = { orders: {}, filters: {}, ticked: [], ...history.state };
const COLLATOR = new Intl.Collator(undefined, { numeric: true });

function nameOf(listing) {
  const section = listing.closest("section");
  return `${all(".listing", section).indexOf(listing)} ${section.dataset.key}`;
}

function valueOf(cell) {
  const text = cell.dataset.value ?? cell.textContent;
  return text === "" || text === "-" ? null : Number.isNaN(+text) ? text : +text;
}

function sorted(rows, [column, descends]) {
  const keyed = rows.map((row) => [valueOf(row.cells[column]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    const rising = typeof a === "number" && typeof b === "number" ? a - b : COLLATOR.compare(a, b);
    return descends ? -rising : rising;
  });
  return keyed.map(([, row]) => row);
}

// A word must be in some cell. NAME>NUMBER and NAME<NUMBER test the column of that name.
function conditionOf(word, headings) {
  const [, name, sign, limit] = word.match(/^(.+?)([<>])(.+)$/) ?? [];
  const column = headings.indexOf(name);
  if (column < 0) return (row) => [...row.cells].some((x) => x.textContent.toLowerCase().includes(word));
  return (row) => {
    const value = valueOf(row.cells[column]);
    return typeof value === "number" && (sign === "<" ? value < +limit : value > +limit);
  };
}

function arrange(listing) {
  const name = nameOf(listing), order = view.orders[name], filter = view.filters[name] ?? "";
  const body = listing.querySelector("tbody"), headings = all("th", listing);
  const names = headings.map((heading) => heading.textContent.toLowerCase());
  const conditions = filter.toLowerCase().split(/\s+/).filter(Boolean).map((x) => conditionOf(x, names));
  const rows = [...body.rows];
  rows.forEach((row) => (row.hidden = !conditions.every((holds) => holds(row))));
  if (order) body.replaceChildren(...sorted(rows, order));
  headings.forEach((heading, index) => {
    heading.ariaSort = index === order?.[0] ? (order[1] ? "descending" : "ascending") : null;
  });
}

function restoreControls() {
  const ticked = new Set(view.ticked);
  all("input[name=run]").forEach((box) => (box.checked = ticked.has(box.value)));
  for (const search of all("input[type=search]")) {
    const filter = view.filters[nameOf(search.parentElement)] ?? "";
    if (search.value !== filter) search.value = filter;
  }
}

addEventListener("click", ({ target }) => {
  const heading = target.closest?.(".listing th");
  if (!heading) return;
  const listing = heading.closest(".listing");
  view.orders[nameOf(listing)] = [heading.cellIndex, heading.ariaSort === "ascending"];
  arrange(listing);
  history.replaceState(view, "");
});

addEventListener("input", ({ target }) => {
  if (target.type === "search") {
    view.filters[nameOf(target.parentElement)] = target.value;
    arrange(target.parentElement);
  }
  view.ticked = all("input[name=run]:checked").map((box) => box.value);
  history.replaceState(view, "");
});

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.type === "search") event.preventDefault(); // or it compares
});
addEventListener("pageshow", restoreControls);
