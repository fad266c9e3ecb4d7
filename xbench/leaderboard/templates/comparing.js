// Ticking explainers, which compares them in every table, and pointing at them in a plot.

function makeTickable(row) {
  const { explainer } = row.dataset;
  const box = Object.assign(element("input"), { type: "checkbox" });
  const label = element("label");
  label.append(box, ...row.cells[0].childNodes);
  row.cells[0].append(label);
  box.addEventListener("change", () => {
    const others = currentView().getAll("explainer").filter((name) => name !== explainer);
    change({ explainer: box.checked ? [...others, explainer] : others });
  });
  onView((view) => (box.checked = view.getAll("explainer").includes(explainer)));
}

function showDifferences(place, data, view) {
  const metric = view.get("metric") || data.metric;
  const { names = [], n, pairs } = data.differences?.[metric] ?? {};
  const isTicked = (index) => view.getAll("explainer").includes(names[index]);
  const chosen = pairs?.filter(([first, second]) => isTicked(first) && isTicked(second)) ?? [];
  if (!chosen.length) {
    const hint = "Tick two or more explainers to see their paired differences.";
    return place.replaceChildren(element("small", names.length > 1 ? hint : ""));
  }
  const table = element("table");
  const headings = ["first less second", "difference", "95% interval", "the ranks' test"];
  table.createTHead().insertRow().append(...headings.map((text) => element("th", text)));
  const body = table.createTBody();
  for (const [first, second, isClear, value, ...ends] of chosen) {
    const interval = ends.length ? `[${ends.map((end) => end.toFixed(3)).join(", ")}]` : "none";
    const cells = [value.toFixed(3), interval, isClear ? `${names[first]} is better` : "cannot tell"];
    body.insertRow().append(element("th", `${names[first]} less ${names[second]}`), ...cells.map((text) => element("td", text)));
  }
  const scroll = Object.assign(element("div"), { className: "scroll", tabIndex: 0 });
  scroll.append(table);
  const note =
    "The test allows for all pairs of the table, so it is stricter than the intervals, " +
    "and than the test of whether a leader beats the controls. " +
    "Finding no difference is not finding equality.";
  place.replaceChildren(element("h4", `Paired differences in ${metric}, on ${n} examples`), scroll, element("small", note));
}

function makePointable(figure) {
  const marks = all("[data-explainer]", figure);
  const stress = (names) => {
    const stressed = tickedOrAll(marks, (mark) => names.includes(mark.dataset.explainer));
    marks.forEach((mark) => mark.classList.toggle("faint", !stressed.includes(mark)));
  };
  const point = (explainer) => {
    const label = marks.find((mark) => mark.dataset.explainer === explainer && mark.hasAttribute("aria-label"));
    figure.querySelector(".readout").textContent = label?.getAttribute("aria-label") ?? "";
    stress(label ? [explainer] : currentView().getAll("explainer"));
  };
  for (const mark of marks) {
    // A listener for focus would make every mark a stop of the keyboard, and not only its name.
    const [starts, ends] = mark.hasAttribute("tabindex") ? [["focus"], ["blur"]] : [[], []];
    for (const type of ["pointerenter", ...starts]) mark.addEventListener(type, () => point(mark.dataset.explainer));
    for (const type of ["pointerleave", ...ends]) mark.addEventListener(type, () => point());
  }
  onView(() => point());
}
