// Starts the page. On the site it then patches changes in, which keeps scroll, zoom and focus.

const SHORTEST_PAUSE_MS = 1500, LONGEST_PAUSE_MS = 4000;

// Among siblings, nodes are the same if they have the same kind, name and count before them.
function keyed(parent) {
  const counts = new Map();
  return [...parent.childNodes].map((node) => {
    const cell = node.parentNode.closest(".sortable") && node.cells?.[0];
    const name = node.dataset?.key ?? cell?.firstChild?.value ?? cell?.textContent ?? "";
    const key = `${node.nodeName} ${node.classList?.[0]} ${name}`;
    counts.set(key, (counts.get(key) ?? 0) + 1);
    return [`${key} ${counts.get(key)}`, node];
  });
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.matches("template")) {
    old.innerHTML = fresh.innerHTML;
  } else if (!old.matches(".chart") && (old.querySelector("template") || !old.isEqualNode(fresh))) {
    old.getAttributeNames().forEach((name) => fresh.hasAttribute(name) || old.removeAttribute(name));
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
  }
}

function patchChildren(old, fresh) {
  const known = new Map(keyed(old));
  const wanted = keyed(fresh).map(([key, node]) => {
    const same = known.get(key);
    known.delete(key);
    if (same) patch(same, node);
    return same ?? node;
  });
  for (const gone of known.values()) {
    gone.querySelectorAll?.(".chart").forEach((chart) => Plotly.purge(chart));
    gone.remove();
  }
  let place = old.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
  }
}

function show(text) {
  const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  const focused = document.activeElement;
  all(".listing", fresh).forEach(arrange);
  patch(document.querySelector("main"), fresh);
  restoreControls();
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // its row moved
}

async function follow(shown) {
  const started = performance.now();
  try {
    const text = document.hidden ? shown : await (await fetch(location.href)).text();
    if (text !== shown) show(text); // which throws at a refusal, since that is no page
    shown = text;
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  await drawCharts();
  // A page that is slow to build must not take a core from the run that it shows.
  const pause = Math.max(SHORTEST_PAUSE_MS, 4 * (performance.now() - started));
  setTimeout(follow, Math.min(pause, LONGEST_PAUSE_MS), shown);
}

all(".listing").forEach(arrange);
restoreControls();
unpackPlotly().then(drawCharts).then(() => {
  document.body.dataset.drawn = "";
  if ("live" in document.body.dataset) setTimeout(follow, SHORTEST_PAUSE_MS, null);
});
