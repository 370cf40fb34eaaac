
// The menus, and the lines of the summary, which filter too.

const MOST_OPTIONS = 500;
const menus = ["machine", "session", ...Object.keys(FIELDS)].filter($);
const shortcuts = [...document.querySelectorAll("#summary button")].map((button) => [button, ...Object.entries(button.dataset)[0]]);

// tally returns the values of a field, the most frequent first.
function tally(valueOf) {
  const counts = new Map();
  for (const row of rows) {
    const value = valueOf(row);
    if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]).map(([value, count]) => [`${value.slice(0, 60)} (${number(count)})`, value]);
}

function fillMenu(name, options) {
  $(name).append(...options.slice(0, MOST_OPTIONS).map(([text, value]) => new Option(text, value)));
  if (options.length <= MOST_OPTIONS) return;
  const rest = new Option(`and ${number(options.length - MOST_OPTIONS)} more, which the search finds`);
  rest.disabled = true;
  $(name).add(rest, 1);
}

const sessionOption = (lane) => [`${shortID(lane)} ${program(lane).slice(0, 40)}${several ? ` on ${logs[lane.log].origin.slice(0, 60)}` : ""}`, lane.key];

function fillMenus() {
  for (const [name, field] of Object.entries(FIELDS)) fillMenu(name, tally((row) => texts[row[field]]));
  if (several) fillMenu("machine", tally((row) => logOf(row).machine).sort());
  fillMenu("session", lanes.filter((lane) => lane.firstRow).map(sessionOption));
  for (const [text, value] of tally((row) => texts[row[KIND]]).slice(0, MOST_OPTIONS)) {
    $("outcomes").append(element("label", "", Object.assign(element("input"), { type: "checkbox", value }), text));
  }
}

// showFilters makes every control say what is applied, even if no menu had it.
function showFilters() {
  const { filter } = view;
  if ($("search").value !== filter.search) $("search").value = filter.search;
  for (const name of menus) {
    const value = filter[name], lane = name === "session" && laneNamed(value);
    if (![...$(name).options].some((option) => option.value === value)) $(name).add(new Option(lane ? sessionOption(lane)[0] : value.slice(0, 60), value));
    $(name).value = value;
    $(name).classList.toggle("set", isSet(value));
  }
  for (const box of $("outcomes").querySelectorAll("input")) box.checked = filter.outcome.includes(box.value);
  $("outcome").textContent = filter.outcome.join(", ") || "Any outcome";
  $("outcome").classList.toggle("set", isSet(filter.outcome));
  for (const [button, name, value] of shortcuts) button.ariaPressed = [filter[name === "kind" ? "outcome" : name]].flat().includes(value);
  $("reset").disabled = view.range === whole && !Object.values(filter).some(isSet);
}

function decorateSummary() {
  for (const total of document.querySelectorAll(".total > *")) total.textContent = total.textContent.replace(/\d+/, (n) => number(Number(n)));
  for (const [button, name, value] of shortcuts) {
    const figure = button.querySelector("b"), count = Number(figure.textContent);
    figure.textContent = number(count);
    if (name !== "kind") continue;
    const share = element("i");
    share.dataset.kind = value;
    share.style.flexGrow = count;
    $("mix").append(share);
  }
}
