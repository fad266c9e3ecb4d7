// The view as a file. Every piece of it was escaped when the page was written.

// More columns than this go on in a second tabular, or the type would be too small to read.
const COLUMNS_IN_LATEX = 4;

// Each table that the filters leave, with its ticked rows or, if it has none, all of them.
// The floor and the controls stay, since no score can be read without them.
function tablesInView(view) {
  const ticked = view.getAll("explainer");
  return all(".section:not([hidden]) > .own:not([hidden])").map((own) => {
    const table = own.querySelector("table");
    const rows = [...table.tBodies[0].rows];
    const chosen = tickedOrAll(rows, (row) => ticked.includes(row.dataset.explainer));
    return { own, table, rows: rows.filter((row) => chosen.includes(row) || "hurdle" in row.dataset) };
  });
}

function viewAsCsv(view, header) {
  const lines = tablesInView(view).flatMap(({ own, rows }) => {
    const names = rows.map((row) => row.dataset.explainer);
    const isShown = ([name, metric]) => names.includes(name) && metric === (view.get("metric") || metric);
    return (dataOf(own).csv ?? []).filter(isShown).map(([, , line]) => line);
  });
  return [header, ...lines].join("\n");
}

function viewAsLatex(view) {
  const tables = tablesInView(view).map(({ own, table, rows }) => {
    const texts = (selector) => all(`${selector}:not([hidden])`, own).map((one) => one.dataset.latex);
    const title = own.parentElement.querySelector("h3").dataset.latex;
    const caption = [title, ...texts(".lead")].map((text) => text.replace(/\.?$/, ".")).join(" ");
    const [heading] = table.tHead.rows;
    const columns = [...heading.cells].filter((cell) => !cell.hidden).map((cell) => cell.cellIndex).slice(1);
    const blocks = [];
    while (columns.length) blocks.push(tabular(heading, rows, [0, ...columns.splice(0, COLUMNS_IN_LATEX)]));
    const isPart = rows.length < table.tBodies[0].rows.length;
    const notes = [...(isPart ? ["Ranks and verdicts are among more explainers than are shown."] : []), ...texts(".note")];
    return [
      "\\begin{table*}\n\\centering\\footnotesize",
      "\\caption{" + caption + "}",
      ...blocks,
      ...notes.map((note) => `{\\raggedright ${note}\\par}`),
      "\\end{table*}\n\\clearpage",
    ].join("\n");
  });
  return ["% Needs \\usepackage{booktabs,graphicx}", ...tables].join("\n\n");
}

function tabular(heading, rows, columns) {
  const line = (row, part = "latex") => columns.map((index) => row.cells[index].dataset[part]).join(" & ") + " \\\\";
  return [
    "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{" + "%",
    "\\begin{tabular}{" + "l".repeat(columns.length) + "}\n\\toprule",
    line(heading),
    line(heading, "latexDetail"),
    "\\midrule",
    ...rows.map((row) => line(row)),
    "\\bottomrule\n\\end{tabular}}\\par\\smallskip",
  ].join("\n");
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([`${text}\n`], { type: "text/plain" }));
  Object.assign(element("a"), { href, download: name }).click();
}
