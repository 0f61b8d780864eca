// @ts-check
// Does in a report what the server does for a live page: it lights a picked add-on's path, and filters tables.

/**
 * @param {ParentNode} within
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(within, selector) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** @returns {void} */
function light() {
  const target = document.getElementById(location.hash.slice(1));
  const graph = target?.closest(".view")?.querySelector("svg.graph");
  if (!target || !graph) return;
  const { name, edges = "", roots = "" } = target.dataset;
  const [lit, nodes] = [new Set(edges.split(" ")), new Set([name, ...edges.split(/[ :]/)])];
  graph.classList.toggle("picking", Boolean(name));
  all(graph, ".edge").forEach((edge) => edge.classList.toggle("lit", lit.has(edge.dataset.edge ?? "")));
  for (const node of all(graph, ".node")) {
    node.classList.toggle("lit", nodes.has(node.dataset.name));
    node.classList.toggle("root", roots.split(" ").includes(node.dataset.name ?? ""));
    node.classList.toggle("picked", node.dataset.name === name);
  }
}

/**
 * Whether the labels or tags have every key, `key=value` or `key!=value` that is wanted.
 * @param {string | undefined} json
 * @param {string} wanted
 * @returns {boolean}
 */
function hasPairs(json, wanted) {
  if (!wanted) return true;
  const known = Object.entries(JSON.parse(json ?? "{}")).flatMap(([key, value]) => [key, `${key}=${value}`]);
  /** @type {(term: string) => boolean} */
  const holds = (term) => !term || known.includes(term) || (term.includes("!=") && !known.includes(term.replace("!=", "=")));
  return known.includes(wanted) || wanted.split(",").every((term) => holds(term.trim()));
}

/** @param {HTMLFormElement} form */
function filter(form) {
  const fields = new FormData(form);
  const [search, label, tag, status] = ["search", "label", "tag", "status"].map((key) => `${fields.get(key)}`.trim());
  const view = /** @type {HTMLElement} */ (form.closest(".view"));
  const table = /** @type {HTMLTableElement} */ (view.querySelector("form ~ .scroll table"));
  const [heads, rows] = [all(table, "thead th"), [...table.tBodies[0].rows]];
  const columns = new Set([0]);
  for (const row of rows) {
    const isAdmitted = row.dataset.name?.includes(search.toLowerCase()) && hasPairs(row.dataset.labels, label);
    const found = [...row.cells].filter((cell, column) => {
      const state = cell.dataset.status;
      const hasStatus = !status || (status === "Trouble" ? !cell.matches(".good") : state === status);
      const isFound = isAdmitted && state && hasStatus && hasPairs(row.dataset.tags ?? heads[column].dataset.tags, tag);
      cell.classList.toggle("unwanted", Boolean(state && !isFound));
      return isFound && columns.add(column);
    });
    row.hidden = !isAdmitted || (found.length === 0 && Boolean(status || tag));
  }
  for (const row of table.matches(".matrix") ? table.rows : []) {
    [...row.cells].forEach((cell, column) => (cell.hidden = !columns.has(column)));
  }
  all(view, "output")[0].textContent = String(rows.filter((row) => !row.hidden).length);
}

addEventListener("hashchange", light);
light();
document.addEventListener("keydown", (event) => {
  const close = document.querySelector(":target a.close");
  if (event.key === "Escape" && close?.closest(".pick:target") && close instanceof HTMLElement) close.click();
});
document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("input", (event) => {
  const form = event.target instanceof Element && event.target.closest("form");
  if (form) filter(form);
});
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[data-filter]");
  const form = link instanceof HTMLAnchorElement && document.getElementById(link.hash.slice(1))?.querySelector("form");
  if (!link || !form) return;
  form.reset();
  /** @type {HTMLSelectElement} */ (form.elements.namedItem("status")).value = link.getAttribute("data-filter") ?? "";
  filter(form);
});
