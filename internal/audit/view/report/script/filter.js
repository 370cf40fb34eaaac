
// Which rows and lanes the filters leave.

const laneNamed = (key) => lanes.find((lane) => lane.key === key);
const isSet = (value) => value.length > 0;

// The broker records its stop after the ends of the sessions that it caused.
const ENDINGS = ["vault lock", "broker stop"], ENDING_MS = 2000;

// sessionTest keeps a session's rows, and the broker's while it ran.
function sessionTest(session) {
  if (!session) return () => false;
  const first = session.firstRow, last = session.lastRow;
  return (row) => {
    const lane = lanes[row[LANE]];
    if (lane === session || lane.id || lane.log !== session.log) return lane === session;
    const endedIt = ENDINGS.includes(texts[row[TITLE]]) && Math.abs(row[TIME] - last[TIME]) < ENDING_MS;
    return row[SEQUENCE] >= first[SEQUENCE] && (row[SEQUENCE] <= last[SEQUENCE] || endedIt);
  };
}

// contentTests are the filters on what a row says, as opposed to whose it is.
function contentTests({ filter }) {
  const tests = searchTests(filter.search);
  for (const [name, field] of Object.entries(FIELDS)) {
    if (filter[name]) tests.push((row) => texts[row[field]] === filter[name]);
  }
  if (isSet(filter.outcome)) tests.push((row) => filter.outcome.includes(texts[row[KIND]]));
  if (filter.flag) tests.push((row) => flagsOf(row).includes(filter.flag));
  if (filter.only) tests.push(wasLetThrough);
  return tests;
}

// applyFilters fills view.shown and view.lanes. Lost records may have matched, so
// a loss is shown even if it is no match: one session's only beside its matches.
function applyFilters() {
  const { filter, range } = view, session = laneNamed(filter.session);
  const onMachine = (lane) => !filter.machine || logs[lane.log].machine === filter.machine;
  const inScope = (lane) => onMachine(lane) && (!filter.session || lane === session || (!lane.id && lane.log === session?.log));
  const content = contentTests(view), tests = [...content];
  if (filter.machine) tests.push((row) => onMachine(lanes[row[LANE]]));
  if (filter.session) tests.push(sessionTest(session));

  const kept = new Uint8Array(rows.length), matched = new Set();
  view.matches = 0;
  view.firstMatch = undefined;
  const keep = (i) => {
    kept[i] = 1;
    view.matches++;
    view.firstMatch ??= i;
    matched.add(lanes[rows[i][LANE]]);
  };
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    if (row[TIME] >= range.from && row[TIME] <= range.to && !isLoss(i) && tests.every((test) => test(row, i))) keep(i);
  }
  const near = losses.filter((loss) => overlap(loss, range) && inScope(loss.lane) && (!session?.id || loss.lane === session || overlap(loss, lifeOf(session))));
  for (const { row, lane } of near) {
    if (content.every((test) => test(rows[row], row))) keep(row);
    else if (!lane.id || matched.has(lane) || texts[rows[row][TITLE]] !== "GAP") kept[row] = 1;
  }
  view.losses = near.filter((loss) => kept[loss.row]);
  view.shown = [];
  for (let i = 0; i < rows.length; i++) if (kept[i]) view.shown.push(i);

  // A session that was running is not quiet just because none of its rows is left.
  const crosses = (lane) => view.losses.some((loss) => !loss.lane.id && loss.lane.log === lane.log && overlap(loss, lifeOf(lane)));
  view.running = lanes.filter((lane) => lane.id && inScope(lane) && overlap(lifeOf(lane), range) && (!content.length || crosses(lane)));
}
