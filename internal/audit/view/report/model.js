// The rows, and which of them pass the filters.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const rows = data.rows ?? [], texts = data.texts ?? [], lanes = data.lanes;

// A row's fields. From KIND on they are indexes into texts, and from FACTS on
// they come in pairs of label and value.
const [SEQUENCE, TIME, LANE, KIND, MARK, FLAGS, TITLE, TEXT, ACTION, CREDENTIAL, HOST, FACTS] = Array(12).keys();

// Where marks overlap in a lane, the later kind is drawn.
const KINDS = ["event", "completed", "queued", "failed", "denied", "indeterminate", "loss"];
const kindOf = Uint8Array.from(rows, (row) => Math.max(0, KINDS.indexOf(texts[row[KIND]])));
const isDoubtful = (row) => texts[row[MARK]] === "unproven" || texts[row[MARK]] === "adopted";
const graveFlags = [...document.querySelectorAll("#highlights .grave")].map((button) => button.dataset.flag);
const flagsOf = (row) => texts[row[FLAGS]].split(" ");
const isGrave = (row) => texts[row[KIND]] === "loss" || texts[row[FLAGS]] !== "" && flagsOf(row).some((flag) => graveFlags.includes(flag));

// A loss has no time of its own, and takes that of the row before it.
const firstTime = rows.find((row) => row[TIME])?.[TIME] ?? Date.now();
const whole = { from: firstTime, to: firstTime };
for (const row of rows) {
  row[TIME] ||= firstTime;
  whole.from = Math.min(whole.from, row[TIME]);
  whole.to = Math.max(whole.to, row[TIME]);
}
const margin = Math.max(50, (whole.to - whole.from) / 60);
whole.from -= margin;
whole.to += margin;

const FIELDS = { kind: KIND, action: ACTION, credential: CREDENTIAL, host: HOST, mark: MARK };
const noFilter = () => ({ search: "", lane: "", flag: "", kind: "", action: "", credential: "", host: "", mark: "" });
const view = { filter: noFilter(), range: whole, shown: [], picked: -1, utc: false, printing: false };

let lowerTexts;

// matcher returns a test for one word of a search.
function matcher(word) {
  lowerTexts ??= texts.map((text) => text.toLowerCase());
  const inText = Uint8Array.from(lowerTexts, (text) => text.includes(word));
  const inLane = lanes.map((lane) => `${lane.id} ${lane.executable} ${lane.claim}`.toLowerCase().includes(word));
  const sequence = Number(word.replace(/^(#|activity:)/, ""));
  return (row) => {
    for (let i = KIND; i < row.length; i += i < FACTS ? 1 : 2) {
      if (inText[row[i < FACTS ? i : i + 1]]) return true;
    }
    return inLane[row[LANE]] || row[SEQUENCE] === sequence;
  };
}

let searched = { search: "", tests: [] };

// applyFilters fills view.shown. No filter hides a loss in the time range.
function applyFilters() {
  const { filter, range } = view;
  if (searched.search !== filter.search) {
    searched = { search: filter.search, tests: filter.search.toLowerCase().split(/\s+/).filter(Boolean).map(matcher) };
  }
  const tests = [...searched.tests];
  for (const [name, field] of Object.entries(FIELDS)) {
    if (filter[name]) tests.push((row) => texts[row[field]] === filter[name]);
  }
  if (filter.lane) tests.push((row) => row[LANE] === Number(filter.lane));
  if (filter.flag) tests.push((row) => flagsOf(row).includes(filter.flag));
  view.shown = [];
  rows.forEach((row, i) => {
    if (row[TIME] < range.from || row[TIME] > range.to) return;
    if (KINDS[kindOf[i]] === "loss" || tests.every((test) => test(row))) view.shown.push(i);
  });
}

const offsetAt = (ms) => (view.utc ? 0 : -new Date(ms).getTimezoneOffset() * 60000);
const wallClock = (ms) => new Date(ms + offsetAt(ms)).toISOString().slice(0, 23).replace("T", " ");
const zoneName = () => (view.utc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone);
const number = (n) => n.toLocaleString("en");
const shortID = (lane) => (lane.id ? lane.id.slice(0, 10) : "broker");

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children);
  return e;
}
