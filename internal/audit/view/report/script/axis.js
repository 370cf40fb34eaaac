
// The time axis with its histogram, and what the axis and the lanes draw with.

const AXIS_HEIGHT = 64, BARS_TOP = 17, BARS_BOTTOM = 47, SANS = "12px system-ui, sans-serif", SMALL = "600 11px system-ui, sans-serif";
const chart = { lanes: [], cursor: 0, width: 0, left: 0, colours: {} };

const xOf = (ms) => chart.left + ((ms - view.range.from) / (view.range.to - view.range.from)) * (chart.width - chart.left);
const timeAt = (x) => view.range.from + ((x - chart.left) / (chart.width - chart.left)) * (view.range.to - view.range.from);
const onChart = (x) => Math.max(chart.left, Math.min(chart.width, x));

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

// edgesOf gives even the loss of one record a width that can be seen.
function edgesOf(loss) {
  const from = Math.min(onChart(xOf(loss.from)), chart.width - 4);
  return [from, Math.max(from + 4, onChart(xOf(loss.to)))];
}

// hatch draws a loss. The stripes keep to one grid, so that the lanes' parts join.
function hatch(pen, loss, y, height) {
  const [from, to] = edgesOf(loss);
  pen.save();
  pen.beginPath();
  pen.rect(from, y, to - from, height);
  pen.clip();
  box(pen, "lost", from, y, to - from, height);
  pen.beginPath();
  for (let x = from - height - ((from + y) % 10); x < to + 10; x += 10) {
    pen.moveTo(x, y + height);
    pen.lineTo(x + height, y);
  }
  Object.assign(pen, { strokeStyle: chart.colours.loss, lineWidth: 1, globalAlpha: 0.35 });
  pen.stroke();
  pen.restore();
}

// drawCoverage draws the line up to which checkpoints cover a log.
function drawCoverage(pen, log, y, height) {
  const x = Math.round(xOf(log.coveredUntil));
  if (!log.coveredUntil || x < chart.left) return;
  for (let dash = 0; dash < height; dash += 5) box(pen, "accent", x, y + dash, 2, Math.min(3, height - dash));
}

// coverageNote says where checkpoints end, even if that is out of sight.
function coverageNote(log) {
  if (!log.coveredUntil) return { text: "no checkpoint covers this", x: chart.left };
  if (log.coveredUntil < view.range.from) return { text: "← checkpoints end earlier", x: chart.left };
  if (log.coveredUntil > view.range.to) return { text: "checkpoints end later →", x: chart.width };
  return { text: "checkpoints end here", x: xOf(log.coveredUntil) };
}

function drawCoverageNote(pen, log, y) {
  const { text, x } = coverageNote(log);
  pen.font = SMALL;
  const width = pen.measureText(text).width;
  label(pen, "accent", SMALL, text, x + width + 12 < chart.width ? x + 6 : x - width - 6, y, width);
}

// An operation that nothing vouches for has one colour, whatever it says of itself.
function drawHistogram(pen) {
  const BIN = 6, colours = [...KINDS.slice(0, -1), "doubtful"];
  const bins = Array.from({ length: Math.ceil(chart.width / BIN) + 1 }, () => new Uint32Array(colours.length));
  for (const i of view.shown) {
    if (kindOf[i] && !isLoss(i)) bins[Math.floor(xOf(rows[i][TIME]) / BIN)][isDoubtful(rows[i]) ? colours.length - 1 : kindOf[i]]++;
  }
  const most = Math.max(1, ...bins.map((bin) => bin.reduce((a, b) => a + b)));
  bins.forEach((bin, b) => {
    let y = BARS_BOTTOM;
    bin.forEach((count, kind) => {
      if (!count) return;
      const height = Math.max(2, (count / most) * (BARS_BOTTOM - BARS_TOP));
      y -= height;
      box(pen, colours[kind], b * BIN, y, BIN - 1, height);
    });
  });
}

function drawAxis() {
  const pen = prepare($("axis"), AXIS_HEIGHT);
  const damage = view.losses.filter((loss) => !loss.lane.id);
  for (const loss of damage) hatch(pen, loss, BARS_TOP, BARS_BOTTOM - BARS_TOP);
  drawHistogram(pen);
  for (const tick of ticks()) {
    box(pen, "line", tick.x, BARS_BOTTOM, 1, AXIS_HEIGHT);
    if (tick.x < chart.width - 50) label(pen, "quiet", SANS, tick.text, tick.x + 5, AXIS_HEIGHT - 8, 100);
  }
  const inSight = [...new Set(chart.lanes.map(({ lane }) => logs[lane.log]))];
  if (!several && inSight.length) {
    drawCoverage(pen, inSight[0], 2, AXIS_HEIGHT);
    drawCoverageNote(pen, inSight[0], 9);
  }
  const machines = several ? ` on ${counted(new Set(inSight.map((log) => log.machine)).size, "machine")}` : "";
  const cut = view.printing && chart.lanes.length > PRINTED_LANES ? "the first lanes, " : "";
  const lines = [
    ["ink", `600 ${SANS}`, counted(chart.lanes.filter(({ lane }) => lane.id).length, "session") + machines],
    ["quiet", SANS, `${cut}from ${wallClock(view.range.from).slice(0, 16)}`],
    ["loss", `600 ${SANS}`, view.losses.length ? "records are lost or damaged here" : ""],
  ];
  lines.forEach(([colour, font, text], n) => label(pen, colour, font, text, 14, 15 + 17 * n, chart.left - 16));
  $("axis").ariaLabel = [...lines.map((line) => line[2]), !several && inSight.length && coverageNote(inSight[0]).text].filter(Boolean).join("; ");
}
