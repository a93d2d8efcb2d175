// Which findings are listed, and in which order.

const SORTS = {
  "": () => 0,
  op: (a, b) => a.op.localeCompare(b.op, "en"),
  hits: (a, b) => b.hits - a.hits,
  size: (a, b) => b.members.length - a.members.length,
};
// For each filter, the values of a finding that it accepts.
const FILTERS = {
  severity: (finding) => [finding.severity],
  framework: (finding) => [finding.framework],
  verdict: (finding) => [finding.verdict],
  mode: (finding) => finding.modes,
  order: (finding) => [String(finding.order)],
  trigger: (finding) => finding.triggers,
  status: (finding) => [statusOf(finding) === "new" ? "new" : "known"],
};

function fillFilters(findings) {
  for (const id of ["framework", "verdict", "order", "trigger"]) {
    const values = [...new Set(findings.flatMap(FILTERS[id]))].sort();
    byId(id).append(...values.map((value) => new Option(value)));
  }
}

// What the page shows of a finding, and not the keys of its JSON.
function textOf(finding) {
  if (!finding.text) {
    const { title, summary, target, harm, group, reason, fingerprint, triggers } = finding;
    const { detail, script } = JSON.parse(finding.report);
    const parts = [title, summary, target, harm, group, reason, fingerprint, triggers, detail, script];
    finding.text = [...parts, finding.case].join("\n").toLowerCase();
  }
  return finding.text;
}

// A word that occurs in a function's name, such as "sum", means that function.
function matching(findings) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = words.map((word) => {
    const isNamed = (finding) => finding.op.toLowerCase().includes(word);
    return findings.some(isNamed) ? isNamed : (finding) => textOf(finding).includes(word);
  });
  const set = Object.entries(FILTERS).map(([id, valuesOf]) => [byId(id).value, valuesOf]);
  return findings.filter(
    (finding) =>
      set.every(([value, valuesOf]) => !value || valuesOf(finding).includes(value)) &&
      tests.every((test) => test(finding)),
  );
}

// Each group is a list, whose first finding stands for it. Findings come ranked by harm.
function arranged(findings) {
  const groups = new Map();
  for (const finding of findings.toSorted(SORTS[byId("sort").value] ?? SORTS[""])) {
    const key = byId("fold").value ? finding : finding.group;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(finding);
  }
  return [...groups.values()];
}

function fillRow(finding) {
  const order = finding.order > 1 ? `order ${finding.order}` : "";
  const where = [finding.framework, finding.modes.join(", "), order]
    .filter(Boolean)
    .map((text) => ` · ${text}`);
  finding.more = element("span", "small more");
  finding.row.replaceChildren(
    element("span", "op", ...breakable(finding.op || "(no single op)")),
    tag(statusOf(finding)),
    element("span", "small", element("span", finding.severity, finding.harm), ...where),
    finding.more,
  );
}

function breakable(name) {
  return name.split(/(?<=[._])/).flatMap((part) => [part, element("wbr")]);
}
