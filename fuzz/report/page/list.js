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

// A script or a message is searched as it is shown, and not as JSON spells it.
function unescaped(json) {
  return json.replace(/\\(["\\n])/g, (_, character) => (character === "n" ? "\n" : character));
}

function matching(findings) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const set = Object.entries(FILTERS).map(([id, valuesOf]) => [byId(id).value, valuesOf]);
  const textOf = (finding) => {
    const { title, summary, target, harm, group, reason, report } = finding;
    return (finding.text ??= [title, summary, target, harm, group, reason, finding.case, unescaped(report)]
      .join("\n")
      .toLowerCase());
  };
  return findings.filter(
    (finding) =>
      set.every(([value, valuesOf]) => !value || valuesOf(finding).includes(value)) &&
      words.every((word) => textOf(finding).includes(word)),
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
  const where = [finding.modes.join(", "), order].filter(Boolean).map((text) => ` · ${text}`);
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
