
// A lane for each session, under that of its broker. Only lanes in sight are drawn.

const LANE_HEIGHT = 20, PRINTED_LANES = 24;
const laneBox = $("lanes"), [laneCanvas, laneSpacer] = laneBox.children;

// The logs come by machine, and a machine's by age.
function groupLanes() {
  const entries = new Map();
  const entryOf = (lane) => entries.get(lane) ?? entries.set(lane, { lane, members: [] }).get(lane);
  for (const i of view.shown) entryOf(lanes[rows[i][LANE]]).members.push(i);
  view.running.forEach(entryOf);
  if (several) for (const lane of [...entries.keys()]) entryOf(lanes[logs[lane.log].lane]);
  const began = (lane) => (lane.id ? lane.firstRow[SEQUENCE] : -1);
  chart.lanes = [...entries.values()].sort((a, b) => logs[a.lane.log].order - logs[b.lane.log].order || began(a.lane) - began(b.lane));
  chart.cursor = Math.max(0, chart.lanes.findIndex(({ lane }) => lane.key === view.filter.session));
}

function drawLife(pen, lane, middle) {
  const from = onChart(xOf(lane.start)), to = onChart(xOf(lifeOf(lane).to));
  const last = lane.ended ? to : Math.max(from, Math.min(to, xOf(lane.lastRow[TIME])));
  box(pen, "bar", from, middle - 3, Math.max(2, last - from), 6, 3);
  // Dashes stand for the time in which a session without an end may have run.
  for (let x = last + 3; x < to; x += 7) box(pen, "bar", x, middle - 1, 4, 2);
}

function drawMarks(pen, members, y) {
  const marks = new Map();
  for (const i of members) {
    const x = Math.round(xOf(rows[i][TIME]) / 2) * 2;
    if (x >= chart.left && (!marks.has(x) || kindOf[i] > kindOf[marks.get(x)])) marks.set(x, i);
  }
  pen.globalAlpha = 0.18;
  for (const [x, i] of marks) if (isDoubtful(rows[i])) box(pen, "loss", x - 5, y, 10, LANE_HEIGHT);
  pen.globalAlpha = 1;
  // Height tells the outcomes apart too, for those who cannot see the colours.
  for (const [x, i] of [...marks].sort((a, b) => kindOf[a[1]] - kindOf[b[1]])) {
    const height = [5, 9, 11, 13, 15, 18, 20][kindOf[i]], width = kindOf[i] ? 3 : 5;
    box(pen, KINDS[kindOf[i]], x - width / 2, y + (LANE_HEIGHT - height) / 2, width, height, 2.5);
  }
}

function drawLane(pen, { lane, members }, y) {
  const middle = y + LANE_HEIGHT / 2, log = logs[lane.log], isHeading = several && !lane.id;
  // What the broker's lane has lost, any session of that log may have.
  const lost = view.losses.filter((loss) => loss.lane === lane || (!loss.lane.id && loss.lane.log === lane.log));
  for (const loss of lost) hatch(pen, loss, y, LANE_HEIGHT);
  if (lane.start) drawLife(pen, lane, middle);
  drawCoverage(pen, log, y, LANE_HEIGHT);
  drawMarks(pen, members, y);
  let labelled = 0; // findings can share a span
  for (const loss of lane.id ? [] : lost) {
    const [from, to] = edgesOf(loss);
    if (from < labelled || to - from < 120) continue;
    label(pen, "loss", SMALL, texts[rows[loss.row][TEXT]], from + 8, middle, to - from - 16);
    labelled = to;
  }
  if (isHeading) {
    if (!labelled) drawCoverageNote(pen, log, middle);
    const name = log.origin === log.machine ? log.origin : `earlier: ${log.origin}`;
    return label(pen, log.level === "broken" ? "loss" : "ink", SMALL, name, 6, middle, chart.left - 10);
  }
  label(pen, lane.id ? "ink" : "quiet", `12px ${chart.colours.mono}`, shortID(lane), 14, middle, 84);
  label(pen, "quiet", SANS, lane.id ? program(lane) : "vault and catalog", 98, middle, chart.left - 108);
}

function drawLanes() {
  const all = chart.lanes.length * LANE_HEIGHT;
  // Half a lane shows that there are more.
  const room = view.printing ? PRINTED_LANES : Math.max(4, Math.min(12, Math.floor((innerHeight - 580) / 2 / LANE_HEIGHT))) + 0.5;
  const height = Math.max(LANE_HEIGHT, Math.min(all, room * LANE_HEIGHT));
  laneBox.style.height = view.printing ? "auto" : `${height}px`;
  laneSpacer.style.height = view.printing ? "0" : `${Math.max(0, all - height)}px`;
  const pen = prepare(laneCanvas, height), top = view.printing ? 0 : laneBox.scrollTop, picked = rows[view.picked];
  const first = Math.floor(top / LANE_HEIGHT), inSight = chart.lanes.slice(first, first + height / LANE_HEIGHT + 2);
  const yOf = (n) => (first + n) * LANE_HEIGHT - top;
  const pickedLane = inSight.findIndex(({ lane }) => lane === lanes[picked?.[LANE]]);
  inSight.forEach(({ lane }, n) => several && !lane.id && box(pen, "band", 0, yOf(n), chart.width, LANE_HEIGHT));
  if (pickedLane >= 0) box(pen, "picked", 0, yOf(pickedLane), chart.width, LANE_HEIGHT);
  for (const tick of ticks()) box(pen, "band", tick.x, 0, 1, height);
  box(pen, "line", chart.left - 1, 0, 1, height);
  inSight.forEach((entry, n) => drawLane(pen, entry, yOf(n)));
  Object.assign(pen, { strokeStyle: chart.colours.accent, lineWidth: 1.5 });
  if (pickedLane >= 0) pen.strokeRect(onChart(xOf(picked[TIME])) - 4.5, yOf(pickedLane) + 1, 9, LANE_HEIGHT - 2);
  if (laneBox.matches(":focus-visible")) pen.strokeRect(3, yOf(chart.cursor - first) + 1, chart.left - 7, LANE_HEIGHT - 2);
}

function drawChart() {
  const style = getComputedStyle(document.documentElement);
  for (const name of [...KINDS, "doubtful", "lost", "ink", "quiet", "line", "band", "bar", "picked", "accent", "mono"]) {
    chart.colours[name] = style.getPropertyValue(`--${name}`);
  }
  chart.width = view.printing ? 1000 : Math.max(200, laneBox.clientWidth);
  chart.left = Math.min(246, chart.width / 3);
  drawAxis();
  drawLanes();
}

function describeLane(lane) {
  if (!lane.id) return `the broker of ${logs[lane.log].origin}`;
  return `${lane.id}, verified as ${lane.executable || "nothing"}${lane.claim && `, claims to be ${lane.claim}`}`;
}

// moveCursor puts the keyboard on a lane, and scrolls to it.
function moveCursor(position) {
  if (!chart.lanes.length) return;
  chart.cursor = Math.max(0, Math.min(chart.lanes.length - 1, position));
  const y = chart.cursor * LANE_HEIGHT;
  laneBox.scrollTop = Math.max(Math.min(laneBox.scrollTop, y), y + LANE_HEIGHT - laneBox.clientHeight);
  $("lane-name").textContent = describeLane(chart.lanes[chart.cursor].lane);
  drawLanes();
}
