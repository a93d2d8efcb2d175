// The list of findings, its filters and its keys.

const { findings, totals, notices } = JSON.parse(byId("data").textContent);
const list = byId("list");
let shown = [];
let selected = null;

function anchor(finding) {
  return `#${encodeURIComponent(finding.fingerprint)}`;
}

function listRow(finding, position) {
  const order = finding.order > 1 ? `order ${finding.order}` : "";
  const where = [finding.modes.join(", "), order].filter(Boolean).map((text) => ` · ${text}`);
  const row = element(
    "li",
    "",
    element("span", "op", finding.op || "(no single op)"),
    tag(finding.status),
    element("span", "small", element("span", finding.severity, finding.verdict), ...where),
    element("span", "small", counted(finding.hits, "hit")),
  );
  row.id = `finding-${position}`;
  row.setAttribute("role", "option");
  row.addEventListener("click", () => select(finding));
  return row;
}

function showDetail() {
  const nothing = findings.length ? "No finding matches the filters." : "No findings.";
  let content = [element("p", "", nothing)];
  try {
    if (selected) content = findingDetail(selected);
  } catch (error) {
    // An edited report must not leave the previous finding on show.
    content = [element("h2", "", selected.title), codeSection(String(error), selected.report)];
  }
  byId("detail").replaceChildren(...content);
}

function select(finding) {
  selected?.row.removeAttribute("aria-selected");
  selected = finding;
  list.setAttribute("aria-activedescendant", finding?.row.id ?? "");
  showDetail();
  if (!finding) return;
  finding.row.setAttribute("aria-selected", "true");
  finding.row.scrollIntoView({ block: "nearest" });
  byId("detail").scrollTop = 0;
  history.replaceState(null, "", anchor(finding));
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [severity, mode, status] = ["severity", "mode", "status"].map((id) => byId(id).value);
  for (const finding of findings) {
    finding.row.hidden = !(
      (!severity || finding.severity === severity) &&
      (!mode || finding.modes.includes(mode)) &&
      (!status || finding.status === status) &&
      words.every((word) => finding.text.includes(word))
    );
  }
  shown = findings.filter((finding) => !finding.row.hidden);
  byId("shown").textContent = `${shown.length} of ${findings.length} shown`;
  if (!shown.includes(selected)) select(shown[0] ?? null);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const search = byId("search");
  const arrows = { ArrowDown: 1, ArrowUp: -1 };
  const letters = { j: 1, k: -1 };
  const jumps = { PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
  let steps = letters;
  if (event.target === search) steps = arrows;
  if (event.target === list || event.target === document.body) {
    steps = { ...arrows, ...letters, ...jumps };
  }
  if (event.key === "/" && event.target !== search) {
    search.focus();
    search.select();
  } else if (event.key === "Enter" && event.target === search) {
    list.focus();
  } else if (steps[event.key] && shown.length) {
    const position = shown.indexOf(selected) + steps[event.key];
    select(shown[Math.max(0, Math.min(shown.length - 1, position))]);
  } else {
    return;
  }
  event.preventDefault();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  showDetail();
}

function linkedFinding() {
  return findings.find((finding) => anchor(finding) === location.hash);
}

function start() {
  byId("totals").textContent = totals;
  for (const { title, lines } of notices) {
    const body = element("pre", "", lines.join("\n"));
    byId("notices").append(element("details", "", element("summary", "", title), body));
  }
  findings.forEach((finding, position) => {
    const { title, summary, target, fingerprint, reason } = finding;
    finding.text = [title, summary, target, fingerprint, reason].join(" ").toLowerCase();
    finding.row = list.appendChild(listRow(finding, position));
  });

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  byId("theme").addEventListener("click", () =>
    setTheme(document.documentElement.dataset.theme !== "dark"),
  );
  byId("filters").addEventListener("input", applyFilters);
  document.addEventListener("keydown", onKey);
  addEventListener("hashchange", () => select(linkedFinding() ?? selected));
  select(linkedFinding() ?? null);
  applyFilters();
}

start();
