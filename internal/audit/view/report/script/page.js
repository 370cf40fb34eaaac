
// Connects the controls, and shows what the address asks for.

function showAddress() {
  unsaved = false;
  Object.assign(view, viewAt(location.hash.slice(1)));
  refresh();
}

function setPrinting(printing) {
  view.printing = printing;
  for (const verdict of document.querySelectorAll("#verdict details:not(.valid)")) verdict.open = printing;
  draw();
}

fillMenus();
decorateSummary();
watchChart({ pick, zoomTo, toggleLane });
for (const name of menus) $(name).addEventListener("input", () => setFilter(name, $(name).value));
for (const [button, name, value] of shortcuts) button.addEventListener("click", () => toggleShortcut(name, value));
$("search").addEventListener("input", onTyping);
$("outcomes").addEventListener("input", (event) => toggleOutcome(event.target.value));
$("reset").addEventListener("click", reset);
$("zone").addEventListener("click", () => {
  view.utc = !view.utc;
  adjust();
});
$("theme").addEventListener("click", () => {
  view.theme = currentTheme() === "dark" ? "light" : "dark";
  draw();
  saveAddress();
});
list.addEventListener("scroll", drawList);
list.addEventListener("click", (event) => {
  const row = event.target.closest(".row");
  if (row) pick(Number(row.id.slice("row-".length)));
});
for (const type of ["pointerdown", "focusin"]) addEventListener(type, (event) => event.target.closest("#filters details") || closeOutcomes());
systemIsDark.addEventListener("change", draw);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
addEventListener("keydown", onKey);
addEventListener("resize", () => (drawChart(), drawList()));
addEventListener("popstate", showAddress);
// A browser fills controls from its own memory when it comes back to a page.
addEventListener("pageshow", showFilters);
showAddress();
