
// The view as the fragment of the page's address, so that it survives a reload
// and can be passed on. Whoever sends the address chooses every byte of it.

const MOST_ADDRESS_TEXT = 8300; // a little over the longest value of a row

// plain spells out what could hide or reorder text, as the rows have it already.
const plain = (text) => (text ?? "").slice(0, MOST_ADDRESS_TEXT).replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

// rowKey holds in a later report of the same logs too.
function rowKey(row) {
  // Rows other than operations can share a sequence.
  const which = row[ASKED] ? [] : [texts[row[TITLE]], lanes[row[LANE]].id];
  return [row[SEQUENCE], ...which, several && logOf(row).origin].filter(Boolean).join(" ");
}

function addressOf({ filter, range, picked, utc, theme }) {
  const params = new URLSearchParams();
  for (const [name, values] of Object.entries(filter)) {
    for (const value of [values].flat()) if (value) params.append(name, value);
  }
  if (range !== whole) for (const edge of ["from", "to"]) params.set(edge, new Date(range[edge]).toISOString());
  if (picked >= 0) params.set("row", rowKey(rows[picked]));
  if (utc) params.set("zone", "utc");
  if (theme) params.set("theme", theme);
  return params.toString();
}

// rangeOf keeps a period inside the report, and long enough to draw.
function rangeOf(from, to) {
  const length = Math.ceil(Math.max(20, to - from));
  if (!(length < whole.to - whole.from)) return whole;
  from = Math.floor(Math.max(whole.from, Math.min(from, whole.to - length)));
  return { from, to: from + length };
}

function viewAt(address) {
  const params = new URLSearchParams(address), filter = noFilter(), key = params.get("row"), sequence = parseInt(key);
  for (const name of Object.keys(filter)) filter[name] = plain(params.get(name));
  filter.outcome = [...new Set(params.getAll("outcome").slice(0, 20).map(plain))].filter(Boolean);
  filter.only &&= "let through";
  return {
    filter,
    range: rangeOf(Date.parse(params.get("from")), Date.parse(params.get("to"))),
    picked: rows.findIndex((row) => row[SEQUENCE] === sequence && rowKey(row) === key),
    utc: params.get("zone") === "utc",
    theme: ["light", "dark"].find((theme) => theme === params.get("theme")) ?? "",
  };
}

// Browsers refuse more than about ten changes a second, and a held key makes more.
const SAVE_MS = 120;
let saveTimer = 0, unsaved = false;

// saveAddress makes a step for Back to undo if change is "pushState".
function saveAddress(change = "replaceState") {
  unsaved = saveTimer !== 0 && change === "replaceState";
  const address = addressOf(view);
  if (unsaved || address === location.hash.slice(1)) return;
  history[change](null, "", `#${address}`);
  saveTimer ||= setTimeout(() => {
    saveTimer = 0;
    if (unsaved) saveAddress();
  }, SAVE_MS);
}
