
// The time axis, and a lane for each session. Only lanes in sight are drawn.

const LANE_HEIGHT = 22, AXIS_HEIGHT = 58, PRINTED_LANES = 24;
const laneBox = $("lanes"), [laneCanvas, laneSpacer] = laneBox.children;
const chart = { lanes: [], width: 0, left: 0, colours: {} };

const xOf = (ms) => chart.left + ((ms - view.range.from) / (view.range.to - view.range.from)) * (chart.width - chart.left);
const timeAt = (x) => view.range.from + ((x - chart.left) / (chart.width - chart.left)) * (view.range.to - view.range.from);

function groupLanes() {
  const byLane = new Map();
  for (const i of view.shown) {
    const index = rows[i][LANE];
    if (!byLane.has(index)) byLane.set(index, { index, lane: lanes[index], members: [] });
    byLane.get(index).members.push(i);
  }
  chart.lanes = [...byLane.values()].sort((a, b) => Boolean(a.lane.id) - Boolean(b.lane.id));
}

function prepare(canvas, height) {
  const scale = view.printing ? 2 : devicePixelRatio;
  Object.assign(canvas, { width: chart.width * scale, height: height * scale });
  Object.assign(canvas.style, { width: `${chart.width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.textBaseline = "middle";
  return pen;
}

function box(pen, colour, x, y, width, height, radius = 0) {
  pen.fillStyle = chart.colours[colour];
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
  pen.fill();
}

function label(pen, colour, font, text, x, y, room) {
  Object.assign(pen, { fillStyle: chart.colours[colour], font });
  text = text.slice(0, 120);
  while (text.length > 1 && pen.measureText(text).width > room) text = `${text.slice(0, -2)}…`;
  pen.fillText(text, x, y);
}

function ticks() {
  const DAY = 86400e3, { from, to } = view.range;
  const least = ((to - from) * 105) / Math.max(1, chart.width - chart.left);
  const steps = [1, 5, 10, 50, 100, 250, 500, 1e3, 2e3, 5e3, 15e3, 30e3, 60e3, 120e3, 300e3, 900e3, 1800e3, 3600e3, 10800e3, 21600e3, 43200e3];
  const step = steps.find((s) => s >= least) ?? Math.ceil(least / DAY) * DAY;
  const all = [];
  for (let wall = Math.ceil((from + offsetAt(from)) / step) * step; wall - offsetAt(wall) <= to; wall += step) {
    const ms = wall - offsetAt(wall - offsetAt(wall)), clock = wallClock(ms);
    all.push({ x: Math.round(xOf(ms)), text: wall % DAY === 0 ? clock.slice(0, 10) : clock.slice(11, step < 1e3 ? 23 : step < 60e3 ? 19 : 16) });
  }
  return all.filter((tick) => tick.x >= chart.left);
}

const SANS = "12px system-ui, sans-serif";

function drawAxis() {
  const pen = prepare($("axis"), AXIS_HEIGHT), BIN = 6, TALL = 32;
  const bins = Array.from({ length: Math.ceil(chart.width / BIN) + 1 }, () => new Uint32Array(KINDS.length));
  for (const i of view.shown) if (kindOf[i]) bins[Math.floor(xOf(rows[i][TIME]) / BIN)][kindOf[i]]++;
  const most = Math.max(1, ...bins.map((bin) => bin.reduce((a, b) => a + b)));
  bins.forEach((bin, b) => {
    let y = TALL + 8;
    bin.forEach((count, kind) => {
      const height = count && Math.max(1.5, (count / most) * TALL);
      if (count) box(pen, KINDS[kind], b * BIN, (y -= height), BIN - 1, height);
    });
  });
  for (const tick of ticks()) {
    box(pen, "line", tick.x, TALL + 8, 1, AXIS_HEIGHT);
    if (tick.x < chart.width - 50) label(pen, "quiet", SANS, tick.text, tick.x + 5, AXIS_HEIGHT - 8, 100);
  }
  const count = chart.lanes.filter(({ lane }) => lane.id).length;
  const cut = view.printing && chart.lanes.length > PRINTED_LANES ? ", the first ones shown" : "";
  label(pen, "ink", `600 ${SANS}`, `${number(count)} ${count === 1 ? "session" : "sessions"}${cut}`, 14, 20, chart.left - 20);
  label(pen, "quiet", SANS, `from ${wallClock(view.range.from).slice(0, 16)}`, 14, 39, chart.left - 20);
}

function drawLane(pen, { lane, members }, y) {
  const middle = y + LANE_HEIGHT / 2;
  if (lane.start) {
    const from = Math.max(chart.left, xOf(lane.start)), to = Math.min(chart.width, lane.until ? xOf(lane.until) : chart.width);
    const last = lane.ended ? to : Math.min(to, xOf(rows[members.at(-1)][TIME]));
    box(pen, "bar", from, middle - 3, Math.max(2, last - from), 6, 3);
    // Dashes stand for the time in which a session without an end may have run.
    for (let x = Math.max(from, last) + 3; x < to; x += 7) box(pen, "bar", x, middle - 1, 4, 2);
  }
  const marks = new Map();
  for (const i of members) {
    const x = Math.round(xOf(rows[i][TIME]) / 2) * 2;
    if (!marks.has(x) || kindOf[i] > kindOf[marks.get(x)]) marks.set(x, i);
  }
  pen.globalAlpha = 0.18;
  for (const [x, i] of marks) if (isDoubtful(rows[i])) box(pen, "loss", x - 5, y, 10, LANE_HEIGHT);
  pen.globalAlpha = 1;
  // Height tells the outcomes apart too, for those who cannot see the colours.
  for (const [x, i] of [...marks].sort((a, b) => kindOf[a[1]] - kindOf[b[1]])) {
    const height = [5, 10, 12, 14, 16, 19, 22][kindOf[i]], width = kindOf[i] ? 3 : 5;
    box(pen, KINDS[kindOf[i]], x - width / 2, middle - height / 2, width, height, 2.5);
  }
  label(pen, lane.id ? "ink" : "quiet", `12px ${chart.colours.mono}`, shortID(lane), 14, middle, 84);
  label(pen, "quiet", SANS, lane.id ? lane.executable.split("/").pop() : "vault and catalog", 98, middle, chart.left - 108);
}

function drawLanes() {
  const all = chart.lanes.length * LANE_HEIGHT;
  const height = Math.max(LANE_HEIGHT, Math.min(all, (view.printing ? PRINTED_LANES : 10.5) * LANE_HEIGHT));
  laneSpacer.style.height = view.printing ? "0" : `${Math.max(0, all - height)}px`;
  const pen = prepare(laneCanvas, height), top = view.printing ? 0 : laneBox.scrollTop, picked = rows[view.picked];
  const first = Math.floor(top / LANE_HEIGHT), inSight = chart.lanes.slice(first, first + height / LANE_HEIGHT + 2);
  const yOf = (n) => (first + n) * LANE_HEIGHT - top;
  const pickedLane = inSight.findIndex(({ index }) => index === picked?.[LANE]);
  if (pickedLane >= 0) box(pen, "picked", 0, yOf(pickedLane), chart.width, LANE_HEIGHT);
  for (const tick of ticks()) box(pen, "band", tick.x, 0, 1, height);
  box(pen, "line", chart.left - 1, 0, 1, height);
  inSight.forEach((entry, n) => drawLane(pen, entry, yOf(n)));
  if (pickedLane >= 0) {
    Object.assign(pen, { strokeStyle: chart.colours.accent, lineWidth: 1.5 });
    pen.strokeRect(xOf(picked[TIME]) - 4.5, yOf(pickedLane) + 1, 9, LANE_HEIGHT - 2);
  }
}

function drawChart() {
  const style = getComputedStyle(document.documentElement);
  for (const name of [...KINDS, "ink", "quiet", "line", "band", "bar", "picked", "accent", "mono"]) {
    chart.colours[name] = style.getPropertyValue(`--${name}`);
  }
  chart.width = view.printing ? 1000 : Math.max(200, laneBox.clientWidth);
  chart.left = Math.min(236, chart.width / 3);
  drawAxis();
  drawLanes();
}

function revealLane(index) {
  const y = chart.lanes.findIndex((entry) => entry.index === index) * LANE_HEIGHT;
  laneBox.scrollTop = Math.max(Math.min(laneBox.scrollTop, y), y + LANE_HEIGHT - laneBox.clientHeight);
  drawLanes();
}

// under returns the lane under the pointer, and the nearest of its rows.
function under(event) {
  const bounds = laneBox.getBoundingClientRect(), x = event.clientX - bounds.left, y = event.clientY - bounds.top;
  const entry = y >= 0 && y < bounds.height ? chart.lanes[Math.floor((y + laneBox.scrollTop) / LANE_HEIGHT)] : undefined;
  let nearest = -1, best = 7;
  for (const i of entry?.members ?? []) {
    const distance = Math.abs(xOf(rows[i][TIME]) - x) - kindOf[i] / 2;
    if (distance < best && x >= chart.left) [nearest, best] = [i, distance];
  }
  return { x, entry, nearest };
}

function showTip(event, { x, entry, nearest }) {
  const tip = $("tip"), row = rows[nearest], lane = entry?.lane;
  let text = "";
  if (row) text = `${wallClock(row[TIME]).slice(11, 19)} ${texts[row[TITLE]]}: ${texts[row[TEXT]].slice(0, 200)}`;
  else if (lane?.id && x < chart.left) text = `${lane.id}, verified as ${lane.executable || "nothing"}${lane.claim && `, claims to be ${lane.claim}`}`;
  Object.assign(tip, { textContent: text, hidden: !text });
  Object.assign(tip.style, { left: `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 460))}px`, top: `${event.clientY + 16}px` });
  $("chart").style.cursor = text ? "pointer" : "crosshair";
}

function watchChart({ pick, zoomTo, toggleLane }) {
  const area = $("chart"), brush = $("brush");
  let start = null;
  const clamp = (x) => Math.max(chart.left, Math.min(chart.width, x));
  area.addEventListener("pointerdown", (event) => {
    if (event.button || event.target.tagName !== "CANVAS") return;
    start = under(event).x;
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    const at = under(event);
    brush.hidden = start === null || Math.abs(clamp(at.x) - clamp(start)) < 6;
    if (brush.hidden) return showTip(event, at);
    Object.assign(brush.style, { left: `${clamp(Math.min(start, at.x))}px`, width: `${Math.abs(clamp(at.x) - clamp(start))}px` });
  });
  area.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const { x, entry, nearest } = under(event);
    if (!brush.hidden) zoomTo(timeAt(clamp(Math.min(start, x))), timeAt(clamp(Math.max(start, x))));
    else if (nearest >= 0) pick(nearest);
    else if (entry && x < chart.left) toggleLane(entry.index);
  });
  area.addEventListener("lostpointercapture", () => ([start, brush.hidden] = [null, true]));
  area.addEventListener("pointerleave", () => ($("tip").hidden = true));
  area.addEventListener("dblclick", () => zoomTo(whole.from, whole.to));
  laneBox.addEventListener("scroll", drawLanes);
}
