// The pane that shows one finding.

function codeSection(title, text, ...actions) {
  if (!text) return null;
  const code = element("pre", "", text);
  const copy = button("Copy", async (node) => {
    try {
      await navigator.clipboard.writeText(text);
      node.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      node.textContent = "Selected";
    }
  });
  copy.setAttribute("aria-label", `Copy: ${title}`);
  return section(title, "", [...actions, copy], code);
}

// From then on, the replay command is the one for the saved copy.
function saveButton(finding) {
  return button("Save report", () => {
    download(finding.file, finding.report);
    finding.saved = true;
    byId("replay")?.replaceWith(replaySection(finding));
  });
}

function replaySection(finding) {
  const node = finding.saved
    ? codeSection("Replay, where you saved it", finding.replaySaved)
    : codeSection("Replay", finding.replay);
  return node && Object.assign(node, { id: "replay" });
}

function groupSection(finding, choose) {
  const others = finding.members.filter((member) => member !== finding);
  if (!others.length) return null;
  const links = others.map((member) => button(member.title, () => choose(member)));
  return section("Likely the same fault", finding.group, [], element("div", "others", ...links));
}

// For a finding that the Jacobians do not show, such as a crash or a wrong value under vmap.
function comparisonSection(report) {
  const { got, expected, worst } = report.mismatch ?? {};
  if (got === undefined || isInTheJacobians(report)) return null;
  const [left, right] = report.modes.includes("vmap") ? ["under vmap", "in a plain loop"] : ["got", "expected"];
  const place = worst?.of_a_value && worst.output ? `at ${worst.output.name}[${worst.output.index}]` : "";
  const line = (label, text) => element("p", "", element("b", "", `${label}: `), text);
  const node = section("What was expected", place, [], line(left, got), line(right, expected));
  return Object.assign(node, { id: "comparison" });
}

function findingDetail(finding, choose) {
  const report = JSON.parse(finding.report);
  const nestings = (report.nestings ?? []).map((nesting) => [nesting].flat().join(" over "));
  const facts = [
    finding.target,
    finding.harm,
    finding.needs !== "" && `needs ${finding.needs}`,
    finding.hits > 0 && counted(finding.hits, "hit"),
    finding.fingerprint,
    nestings.length > 0 && `fails in ${nestings.join(", ")}`,
  ];
  const tags = [tag(finding.severity), tag(statusOf(finding))];
  return [
    element("h2", "", finding.title),
    element("div", "facts small", ...tags, ...facts.filter(Boolean).map((x) => element("span", "", x))),
    element("p", "", finding.summary),
    acceptSection(finding),
    codeSection("Case", finding.case, saveButton(finding)),
    comparisonSection(report),
    jacobianSection(report, finding.results),
    codeSection("Detail", report.detail),
    replaySection(finding),
    codeSection("Standalone script", report.script),
    groupSection(finding, choose),
  ].filter(Boolean);
}
