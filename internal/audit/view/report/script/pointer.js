
// The mouse in the chart.

// under returns the lane under the pointer, and the nearest of its rows.
function under(event) {
  const bounds = laneBox.getBoundingClientRect(), x = event.clientX - bounds.left, y = event.clientY - bounds.top;
  const entry = y >= 0 && y < bounds.height ? chart.lanes[Math.floor((y + laneBox.scrollTop) / LANE_HEIGHT)] : undefined;
  if (!entry || x < chart.left) return { x, entry, nearest: -1 };
  const spans = (loss) => (loss.lane === entry.lane || (!loss.lane.id && loss.lane.log === entry.lane.log)) && edgesOf(loss)[0] <= x && x <= edgesOf(loss)[1];
  let nearest = view.losses.find(spans)?.row ?? -1, best = 7;
  for (const i of entry.members) {
    const distance = Math.abs(xOf(rows[i][TIME]) - x) - kindOf[i] / 2;
    if (distance < best) [nearest, best] = [i, distance];
  }
  return { x, entry, nearest };
}

function showTip(event, { x, entry, nearest }) {
  const tip = $("tip"), row = rows[nearest];
  let text = "";
  if (row) text = `${isLoss(nearest) ? "" : wallClock(row[TIME]).slice(11, 19)} ${texts[row[TITLE]]}: ${texts[row[TEXT]].slice(0, 200)}`;
  else if (entry && x < chart.left) text = describeLane(entry.lane);
  Object.assign(tip, { textContent: text, hidden: !text });
  Object.assign(tip.style, { left: `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 460))}px`, top: `${event.clientY + 16}px` });
  $("chart").style.cursor = text ? "pointer" : "crosshair";
}

function watchChart({ pick, zoomTo, toggleLane }) {
  const area = $("chart"), brush = $("brush");
  let start = null;
  area.addEventListener("pointerdown", (event) => {
    if (event.button || event.target.tagName !== "CANVAS") return;
    start = under(event).x;
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    const at = under(event);
    brush.hidden = start === null || Math.abs(onChart(at.x) - onChart(start)) < 6;
    if (brush.hidden) return showTip(event, at);
    Object.assign(brush.style, { left: `${onChart(Math.min(start, at.x))}px`, width: `${Math.abs(onChart(at.x) - onChart(start))}px` });
  });
  area.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const { x, entry, nearest } = under(event);
    if (!brush.hidden) zoomTo(timeAt(onChart(Math.min(start, x))), timeAt(onChart(Math.max(start, x))));
    else if (nearest >= 0) pick(nearest);
    else if (entry && x < chart.left) toggleLane(entry.lane);
  });
  area.addEventListener("lostpointercapture", () => ([start, brush.hidden] = [null, true]));
  area.addEventListener("pointerleave", () => ($("tip").hidden = true));
  area.addEventListener("dblclick", () => zoomTo(whole.from, whole.to));
  for (const type of ["scroll", "focus", "blur"]) laneBox.addEventListener(type, drawLanes);
}
