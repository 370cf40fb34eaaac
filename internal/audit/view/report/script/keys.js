
// The keyboard.

const highlightFlags = [...document.querySelectorAll("#highlights button")].map((button) => button.dataset.flag);
const standsOut = (i) => flagsOf(rows[i]).some((flag) => highlightFlags.includes(flag));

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
const pageLanes = () => Math.floor(laneBox.clientHeight / LANE_HEIGHT);

function enterList() {
  adjust(); // the search may be waiting for a pause
  list.focus();
  if (view.picked < 0) pick(view.firstMatch);
}

function closeOutcomes() {
  $("outcome").parentElement.open = false;
}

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
    ArrowDown: () => moveCursor(chart.cursor + 1),
    ArrowUp: () => moveCursor(chart.cursor - 1),
    PageDown: () => moveCursor(chart.cursor + pageLanes()),
    PageUp: () => moveCursor(chart.cursor - pageLanes()),
    Home: () => moveCursor(0),
    End: () => moveCursor(Infinity),
    Enter: () => chart.lanes.length && toggleLane(chart.lanes[chart.cursor].lane),
  },
  outcomes: { Escape: () => (closeOutcomes(), $("outcome").focus()) },
  details: { Escape: () => list.focus() },
  search: { Enter: enterList, ArrowDown: enterList, Escape: () => (reset(), list.focus()) },
};

function onKey(event) {
  const typing = event.target.matches("input, select");
  const action = keysIn[event.target.closest("[id]")?.id]?.[event.key] ?? (typing ? undefined : keysAnywhere[event.key]);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}
