
// The list of rows, and the details of one. Only rows in sight are elements.

const ROW_HEIGHT = 28, PRINTED_ROWS = 2000;
const list = $("list"), listBody = list.firstElementChild;

function tint(e, row) {
  Object.assign(e.dataset, { kind: texts[row[KIND]], mark: texts[row[MARK]] });
  return e;
}

// The other grave flags show in the row's title already.
const BADGES = { "secret-echoed": "secret echoed", replay: "replay" };
const badges = (row) => flagsOf(row).filter((flag) => BADGES[flag]).map((flag) => element("span", "flag", BADGES[flag]));

function rowElement(position) {
  const i = view.shown[position], row = rows[i], text = texts[row[TEXT]], action = texts[row[ACTION]];
  const bold = text.startsWith(action) ? action : "";
  const e = element("div", isGrave(row) ? "row grave" : "row",
    element("span", "", row[SEQUENCE]),
    element("span", "", texts[row[KIND]] === "loss" ? "" : wallClock(row[TIME]).slice(0, 19)),
    element("span", "", lanes[row[LANE]].id.slice(0, 10)),
    element("span", "", element("span", "pill", texts[row[TITLE]])),
    element("span", "", ...badges(row), element("b", "", bold), text.slice(bold.length, 600)),
    element("span", "mark", texts[row[MARK]]));
  Object.assign(e, { id: `row-${i}`, role: "option", ariaSelected: i === view.picked, ariaPosInSet: position + 1, ariaSetSize: view.shown.length });
  e.style.top = `${position * ROW_HEIGHT}px`;
  return tint(e, row);
}

function drawList() {
  const count = view.shown.length;
  listBody.style.height = view.printing ? "auto" : `${count * ROW_HEIGHT}px`;
  const first = view.printing ? 0 : Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 8);
  const end = Math.min(count, view.printing ? PRINTED_ROWS : first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 16);
  listBody.replaceChildren(...Array.from({ length: Math.max(0, end - first) }, (_, n) => rowElement(first + n)));
  if (view.picked < 0) list.removeAttribute("aria-activedescendant");
  else list.setAttribute("aria-activedescendant", `row-${view.picked}`);
}

function drawStatus() {
  const count = view.shown.length;
  const parts = [count === rows.length ? `${number(count)} rows` : `${number(count)} of ${number(rows.length)} rows`];
  for (const [name, value] of Object.entries(view.filter)) {
    if (value) parts.push(name === "lane" ? `session: ${shortID(lanes[value])}` : `${name}: ${value}`);
  }
  if (view.range !== whole) parts.push(`${wallClock(view.range.from).slice(0, 19)} to ${wallClock(view.range.to).slice(0, 19)}`);
  if (view.printing && count > PRINTED_ROWS) parts.push(`only the first ${number(PRINTED_ROWS)} are printed: filter to print others`);
  $("status").textContent = parts.join(" · ");
}

function revealRow(i) {
  const y = view.shown.indexOf(i) * ROW_HEIGHT;
  list.scrollTop = Math.max(Math.min(list.scrollTop, y), y + ROW_HEIGHT - list.clientHeight);
  drawList();
}

// indent lays JSON out without parsing it, which would round large numbers.
function indent(json) {
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, 12)))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"?|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    return token === "," ? token + newline() : token === ":" ? ": " : token;
  });
}

// overview fills the details until a row is picked.
function overview() {
  const section = (title, pairs) => (pairs.length ? [element("h3", "", title), element("dl", "", ...pairs.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]))] : []);
  const highlights = [...document.querySelectorAll("#highlights button")].map((button) => [button.firstChild.textContent, button.title]);
  return [
    element("p", "quiet", "Pick a row, or a mark in a lane, to see all that was recorded."),
    ...section("What stands out", highlights),
    ...section("Proof", Object.entries(data.marks)),
  ];
}

function drawDetails() {
  const row = rows[view.picked];
  if (!row) return $("details").replaceChildren(...overview());
  const facts = element("dl"), lane = lanes[row[LANE]], mark = texts[row[MARK]];
  const add = (name, className, ...value) => facts.append(element("dt", "", name), element("dd", className, ...value));
  if (texts[row[KIND]] !== "loss") add("time", "", `${wallClock(row[TIME])} ${zoneName()}`);
  add("proof", "", element("b", "mark", mark), `: ${data.marks[mark]}`);
  if (lane.id) add("session", "", lane.id);
  if (lane.executable && texts[row[ACTION]]) add("agent", "", lane.executable);
  for (let i = FACTS; i < row.length; i += 2) {
    const name = texts[row[i]], value = texts[row[i + 1]];
    if ((name === "arguments" || name === "response") && value !== "{}") add(name, "json", indent(value));
    else add(name, name.startsWith("claimed") ? "claim" : "", value);
  }
  const title = element("h2", "", element("span", "pill", texts[row[TITLE]]), texts[row[ACTION]] || `Record ${row[SEQUENCE]}`);
  $("details").replaceChildren(tint(element("div", "", title, facts), row));
  $("details").scrollTop = 0;
}
