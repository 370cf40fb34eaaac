
// What the reader can do to the view.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const currentTheme = () => (view.printing ? "light" : view.theme || (systemIsDark.matches ? "dark" : "light"));

function draw() {
  document.documentElement.dataset.theme = currentTheme();
  $("theme").textContent = currentTheme() === "dark" ? "Light" : "Dark";
  $("zone").textContent = zoneName();
  $("time-title").textContent = `Time (${zoneName().split("/").pop()})`;
  drawChart();
  drawList();
  drawStatus();
  drawDetails();
}

function reveal() {
  if (view.picked < 0) return;
  moveCursor(chart.lanes.findIndex(({ lane }) => lane === lanes[rows[view.picked][LANE]]));
  revealRow(view.picked);
}

function refresh() {
  clearTimeout(searchTimer);
  applyFilters();
  if (!view.shown.includes(view.picked)) view.picked = -1;
  showFilters();
  list.scrollTop = laneBox.scrollTop = 0;
  groupLanes();
  draw();
  reveal();
}

// step shows a change that Back undoes, and adjust one that is a part of the last.
function step() {
  refresh();
  saveAddress("pushState");
}

function adjust() {
  refresh();
  saveAddress();
}

function pick(i) {
  if (i === undefined) return;
  view.picked = i;
  drawDetails();
  reveal();
  saveAddress();
}

// In a large report the search waits for a pause, or each letter would be searched for.
const TYPING_MS = 150, SEARCHED_AT_ONCE = 5000;
let searchTimer = 0;

function onTyping() {
  view.filter.search = $("search").value;
  clearTimeout(searchTimer);
  if (rows.length <= SEARCHED_AT_ONCE) return adjust();
  searchTimer = setTimeout(adjust, TYPING_MS);
}

// setFilter counts every operation, as the menus do.
function setFilter(name, value) {
  const { filter } = view;
  filter[name] = value;
  if (name === "credential" || name === "host") filter.only = "";
  if (name === "session") view.range = rangeAround(laneNamed(value));
  step();
}

function rangeAround(lane) {
  if (!lane?.id) return whole;
  // The clock may have gone back while it ran, so every row counts.
  const times = rows.filter((row) => lanes[row[LANE]] === lane).map((row) => row[TIME]);
  const from = times.reduce((a, b) => Math.min(a, b)), to = times.reduce((a, b) => Math.max(a, b));
  const room = Math.max(ENDING_MS, (to - from) / 30);
  return rangeOf(from - room, to + room);
}

function toggleOutcome(value) {
  const { outcome } = view.filter;
  setFilter("outcome", outcome.includes(value) ? outcome.filter((other) => other !== value) : [...outcome, value]);
}

// toggleShortcut gives the rows that a line of the summary counts. For a credential
// or a destination, those are the operations that were let through.
function toggleShortcut(name, value) {
  const { filter } = view;
  if (name === "kind") return toggleOutcome(value);
  filter[name] = filter[name] === value ? "" : value;
  if (name === "credential" || name === "host") filter.only = filter.credential || filter.host ? "let through" : "";
  step();
}

function toggleLane(lane) {
  const [name, value] = several && !lane.id ? ["machine", logs[lane.log].machine] : ["session", lane.key];
  setFilter(name, view.filter[name] === value ? "" : value);
  moveCursor(chart.lanes.findIndex((entry) => entry.lane === lane));
}

function zoomTo(from, to, show = step) {
  view.range = rangeOf(from, to);
  show();
}

// zoom keeps the picked row in the middle.
function zoom(factor, shift = 0) {
  const length = view.range.to - view.range.from;
  const middle = (shift || view.picked < 0 ? view.range.from + length / 2 : rows[view.picked][TIME]) + shift * length;
  zoomTo(middle - (length * factor) / 2, middle + (length * factor) / 2, adjust);
}

function reset() {
  Object.assign(view, { filter: noFilter(), range: whole });
  step();
}

function move(steps) {
  const position = view.shown.indexOf(view.picked) + steps;
  pick(view.shown[Math.max(0, Math.min(view.shown.length - 1, position))]);
}
