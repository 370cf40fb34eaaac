// What the report holds, and what the reader has made of it so far.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const rows = data.rows ?? [], texts = data.texts ?? [], losses = data.losses ?? [], { lanes, logs } = data;
const several = logs.length > 1;

// A row's fields. An operation's times are 0 if it has none.
// From RECORDS on they are indexes into texts, and from FACTS on they come
// in pairs of label and value.
const [SEQUENCE, TIME, LANE, ASKED, SENT, FINISHED, RECORDS, KIND, MARK, FLAGS, TITLE, TEXT, ACTION, CREDENTIAL, HOST, FACTS] = Array(16).keys();

// Where marks overlap in a lane, the later kind is drawn.
const KINDS = ["event", "completed", "queued", "failed", "denied", "indeterminate", "loss"];
const kindOf = Uint8Array.from(rows, (row) => Math.max(0, KINDS.indexOf(texts[row[KIND]])));
const isLoss = (i) => KINDS[kindOf[i]] === "loss";
const isDoubtful = (row) => texts[row[MARK]] === "unproven" || texts[row[MARK]] === "adopted";
const wasLetThrough = (row) => !["event", "loss", "denied", "queued"].includes(texts[row[KIND]]);
const graveFlags = [...document.querySelectorAll("#highlights .grave")].map((button) => button.dataset.flag);
const flagsOf = (row) => texts[row[FLAGS]].split(" ");
const isGrave = (row) => texts[row[FLAGS]] !== "" && flagsOf(row).some((flag) => graveFlags.includes(flag));
const logOf = (row) => logs[lanes[row[LANE]].log];

// A loss that comes before every row of its log has no time to go by.
const firstTime = rows.find((row) => row[TIME])?.[TIME] ?? Date.now();
const whole = { from: firstTime, to: firstTime };
for (const row of rows) {
  row[TIME] ||= firstTime;
  whole.from = Math.min(whole.from, row[TIME]);
  whole.to = Math.max(whole.to, row[TIME]);
  const lane = lanes[row[LANE]];
  lane.firstRow ??= row;
  lane.lastRow = row;
}
const margin = Math.max(50, (whole.to - whole.from) / 60);
whole.from -= margin;
whole.to += margin;

// A loss with no row before or after it runs to the edge.
const lossAt = new Map();
for (const loss of losses) {
  loss.from ||= whole.from;
  loss.to ||= whole.to;
  loss.lane = lanes[rows[loss.row][LANE]];
  lossAt.set(loss.row, loss);
}

const overlap = (a, b) => a.from <= b.to && b.from <= a.to;
const lifeOf = (lane) => ({ from: lane.start ?? lane.firstRow[TIME], to: lane.until ?? whole.to });

const FIELDS = { action: ACTION, credential: CREDENTIAL, host: HOST, mark: MARK };
const noFilter = () => ({ search: "", machine: "", session: "", flag: "", outcome: [], action: "", credential: "", host: "", mark: "", only: "" });
const view = { filter: noFilter(), range: whole, shown: [], matches: 0, picked: -1, utc: false, theme: "", printing: false };

const offsetAt = (ms) => (view.utc ? 0 : -new Date(ms).getTimezoneOffset() * 60000);
const wallClock = (ms) => new Date(ms + offsetAt(ms)).toISOString().slice(0, 23).replace("T", " ");
const period = ({ from, to }) => `${wallClock(from).slice(0, 19)} to ${wallClock(to).slice(0, 19)}`;
const zoneName = () => (view.utc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone);
const number = (n) => n.toLocaleString("en");
const counted = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
const shortID = (lane) => (lane.id ? lane.id.slice(0, 10) : "broker");
const program = (lane) => lane.executable.split("/").pop();

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children);
  return e;
}
