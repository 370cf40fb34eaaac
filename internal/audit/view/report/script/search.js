
// The search. A row must have every term: a word, or a phrase in quotes.

// Quotes make a phrase only around a whole term, so that "state":"ok" finds JSON.
function termsOf(search) {
  return Array.from(search.toLowerCase().matchAll(/"([^"]+)(?:"(?=\s|$)|$)|\S+/g), (match) => match[1] ?? match[0]);
}

let lowerTexts;
const clocks = { utc: null, texts: [] };

const shownTimes = (row) => [row[TIME], row[ASKED], row[FINISHED]].map((ms, n) => (n && (!ms || ms === row[TIME]) ? "" : wallClock(ms))).join("|");

function clockTexts() {
  if (clocks.utc !== view.utc) Object.assign(clocks, { utc: view.utc, texts: rows.map(shownTimes) });
  return clocks.texts;
}

// textsWith looks only where a part of the term was found, as it is while typing.
function textsWith(term, earlier) {
  lowerTexts ??= texts.map((text) => text.toLowerCase());
  const part = earlier.find((known) => term.includes(known.term));
  const found = new Uint8Array(texts.length);
  for (let i = 0; i < texts.length; i++) found[i] = (!part || part.inText[i]) && lowerTexts[i].includes(term);
  return found;
}

function hasText(row, inText) {
  for (let i = KIND; i < FACTS; i++) if (inText[row[i]]) return true;
  for (let i = FACTS + 1; i < row.length; i += 2) if (inText[row[i]]) return true;
  return false;
}

function lookFor(term, earlier) {
  const inText = textsWith(term, earlier);
  const inLane = lanes.map((lane) => `${lane.id} ${lane.executable} ${lane.claim} ${several ? logs[lane.log].origin : ""}`.toLowerCase().includes(term));
  const sequence = term.match(/^(?:#|activity:)?(\d+)$/)?.[1];
  const times = /^[\d :.-]+$/.test(term) && /\d[:-]/.test(term) ? clockTexts() : null;
  const inRow = new Uint8Array(rows.length);
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    inRow[i] = inLane[row[LANE]] || hasText(row, inText) || times?.[i].includes(term) ||
      (sequence !== undefined && (row[SEQUENCE] === Number(sequence) || texts[row[RECORDS]].split(", ").includes(sequence)));
  }
  return { term, utc: view.utc, inText, inRow };
}

let lastTerms = [];

// searchTests returns a test for each term, and looks again only for new ones.
function searchTests(search) {
  lastTerms = [...new Set(termsOf(search))].map((term) => lastTerms.find((known) => known.term === term && known.utc === view.utc) ?? lookFor(term, lastTerms));
  return lastTerms.map(({ inRow }) => (_, i) => inRow[i]);
}
