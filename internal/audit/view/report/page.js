
// The controls.

const controls = ["search", "lane", ...Object.keys(FIELDS)];
const shortcuts = [...document.querySelectorAll("#summary button")].map((button) => [button, ...Object.entries(button.dataset)[0]]);

function refresh() {
  applyFilters();
  if (!view.shown.includes(view.picked)) view.picked = -1;
  for (const name of controls) {
    if ($(name).value !== view.filter[name]) $(name).value = view.filter[name];
    $(name).classList.toggle("set", view.filter[name] !== "");
  }
  for (const [button, name, value] of shortcuts) button.ariaPressed = view.filter[name] === value;
  $("reset").disabled = view.range === whole && !Object.values(view.filter).some(Boolean);
  list.scrollTop = laneBox.scrollTop = 0;
  groupLanes();
  draw();
  if (view.picked >= 0) pick(view.picked);
}

function draw() {
  $("zone").textContent = zoneName();
  $("time-title").textContent = `Time (${zoneName().split("/").pop()})`;
  $("theme").textContent = document.documentElement.dataset.theme === "dark" ? "Light" : "Dark";
  drawChart();
  drawList();
  drawStatus();
  drawDetails();
}

function pick(i) {
  if (i === undefined) return;
  view.picked = i;
  revealRow(i);
  revealLane(rows[i][LANE]);
  drawDetails();
}

function toggle(name, value) {
  view.filter[name] = view.filter[name] === value ? "" : value;
  refresh();
}

function toggleLane(index) {
  if (!$("lane").querySelector(`[value="${index}"]`)) $("lane").add(laneOption(index));
  toggle("lane", String(index));
}

function zoomTo(from, to) {
  const length = Math.max(20, to - from);
  from = Math.max(whole.from, Math.min(from, whole.to - length));
  view.range = length >= whole.to - whole.from ? whole : { from, to: from + length };
  refresh();
}

// zoom keeps the picked row in the middle.
function zoom(factor, shift = 0) {
  const length = view.range.to - view.range.from;
  const middle = (shift || view.picked < 0 ? view.range.from + length / 2 : rows[view.picked][TIME]) + shift * length;
  zoomTo(middle - (length * factor) / 2, middle + (length * factor) / 2);
}

function reset() {
  Object.assign(view, { filter: noFilter(), range: whole });
  refresh();
}

function move(steps) {
  const position = view.shown.indexOf(view.picked) + steps;
  pick(view.shown[Math.max(0, Math.min(view.shown.length - 1, position))]);
}

const standsOut = (i) => texts[rows[i][FLAGS]] !== "" || isGrave(rows[i]);

const keysAnywhere = {
  "/": () => $("search").select(),
  j: () => move(1),
  k: () => move(-1),
  n: () => pick(view.shown.find((i) => i > view.picked && standsOut(i))),
  p: () => pick(view.shown.findLast((i) => i < view.picked && standsOut(i))),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => zoomTo(whole.from, whole.to),
  Escape: reset,
};
const pageRows = () => Math.floor(list.clientHeight / ROW_HEIGHT) - 1;
const enterList = () => (list.focus(), move(0));
const keysIn = {
  list: {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    PageDown: () => move(pageRows()),
    PageUp: () => move(-pageRows()),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    Enter: () => (move(0), $("details").focus()),
  },
  lanes: {
    ArrowLeft: () => zoom(1, -0.25),
    ArrowRight: () => zoom(1, 0.25),
    Enter: () => chart.lanes.length && toggleLane(chart.lanes[Math.round(laneBox.scrollTop / LANE_HEIGHT)].index),
  },
  details: { Escape: () => list.focus() },
  search: { Enter: enterList, ArrowDown: enterList, Escape: () => (reset(), list.focus()) },
};

function onKey(event) {
  const typing = event.target.matches("input, select");
  const action = keysIn[event.target.id]?.[event.key] ?? (typing ? undefined : keysAnywhere[event.key]);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

const laneOption = (index) => new Option(`${shortID(lanes[index])} ${lanes[index].executable.split("/").pop().slice(0, 40)}`, index);

// A menu holds the most frequent values. The search finds the rest.
function fillMenus() {
  const MOST = 500;
  for (const [name, field] of Object.entries(FIELDS)) {
    const counts = new Map();
    for (const row of rows) counts.set(texts[row[field]], (counts.get(texts[row[field]]) ?? 0) + 1);
    counts.delete("");
    for (const [value, count] of [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST)) {
      $(name).add(new Option(`${value.slice(0, 60)} (${number(count)})`, value));
    }
  }
  lanes.slice(0, MOST).forEach((_, index) => $("lane").add(laneOption(index)));
}

function decorateSummary() {
  for (const total of document.querySelectorAll(".total > *")) total.textContent = total.textContent.replace(/\d+/, (n) => number(Number(n)));
  for (const [button, name, value] of shortcuts) {
    const figure = button.querySelector("b"), count = Number(figure.textContent);
    figure.textContent = number(count);
    button.addEventListener("click", () => toggle(name, value));
    if (name !== "kind") continue;
    const share = element("i");
    share.dataset.kind = value;
    share.style.flexGrow = count;
    $("mix").append(share);
  }
}

function watchThemeAndPrint() {
  const root = document.documentElement.dataset, system = matchMedia("(prefers-color-scheme: dark)");
  const setTheme = (theme) => ((root.theme = theme), draw());
  let screenTheme;
  root.theme = system.matches ? "dark" : "light";
  system.addEventListener("change", () => view.printing || setTheme(system.matches ? "dark" : "light"));
  $("theme").addEventListener("click", () => setTheme(root.theme === "dark" ? "light" : "dark"));
  addEventListener("beforeprint", () => {
    if (!view.printing) [screenTheme, view.printing] = [root.theme, true];
    setTheme("light");
  });
  addEventListener("afterprint", () => ((view.printing = false), setTheme(screenTheme)));
}

fillMenus();
decorateSummary();
watchThemeAndPrint();
watchChart({ pick, zoomTo, toggleLane });
for (const name of controls) $(name).addEventListener("input", () => ((view.filter[name] = $(name).value), refresh()));
$("reset").addEventListener("click", reset);
$("zone").addEventListener("click", () => ((view.utc = !view.utc), draw()));
list.addEventListener("scroll", drawList);
list.addEventListener("click", (event) => {
  const row = event.target.closest(".row");
  if (row) pick(Number(row.id.slice("row-".length)));
});
addEventListener("keydown", onKey);
addEventListener("resize", () => (drawChart(), drawList()));
refresh();
