
// All that is known of the picked row.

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

// What an investigator asks first comes first: who allowed it, and who asked.
const LEADING_FACTS = ["approval", "by", "agent", "directory", "found in"];

function timesOf(i) {
  const row = rows[i], loss = lossAt.get(i);
  if (loss) return [["between", period(loss)]];
  const times = row[ASKED] ? [["asked", row[ASKED]], ["sent", row[SENT]], ["finished", row[FINISHED]]] : [["time", row[TIME]]];
  return times.filter(([, ms]) => ms).map(([name, ms]) => [name, wallClock(ms)]);
}

function drawDetails() {
  const row = rows[view.picked];
  if (!row) return $("details").replaceChildren(...overview());
  const list = element("dl"), lane = lanes[row[LANE]], mark = texts[row[MARK]];
  const add = (name, className, ...value) => list.append(element("dt", "", name), element("dd", className, ...value));
  const facts = [];
  for (let i = FACTS; i < row.length; i += 2) facts.push([texts[row[i]], texts[row[i + 1]]]);
  for (const leading of LEADING_FACTS) for (const [name, value] of facts) if (name === leading) add(name, "", value);
  if (several) add("machine", "", logOf(row).origin);
  for (const [name, value] of timesOf(view.picked)) add(name, "", value);
  add("zone", "quiet", zoneName());
  if (lane.id) add("session", "", lane.id);
  add("proof", "", element("b", "mark", mark), `: ${data.marks[mark]}`);
  for (const [name, value] of facts) {
    if ((name === "arguments" || name === "response") && value !== "{}") add(name, "json", indent(value));
    else if (!LEADING_FACTS.includes(name)) add(name, name.startsWith("claimed") ? "claim" : "", value);
  }
  const title = element("h2", "", element("span", "pill", texts[row[TITLE]]), texts[row[ACTION]] || `Record ${row[SEQUENCE]}`);
  $("details").replaceChildren(tint(element("div", "", title, list), row));
  $("details").scrollTop = 0;
}
