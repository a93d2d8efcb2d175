// The pane that shows one finding.

function tag(word) {
  return element("span", `tag ${word}`, word);
}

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

function saveButton(finding) {
  return button("Save report", () => {
    const href = URL.createObjectURL(new Blob([finding.report], { type: "application/json" }));
    Object.assign(element("a"), { href, download: finding.file }).click();
    URL.revokeObjectURL(href);
  });
}

function findingDetail(finding) {
  const report = JSON.parse(finding.report);
  const nestings = (report.nestings ?? []).map((nesting) => [nesting].flat().join(" over "));
  const facts = [
    finding.target,
    counted(finding.hits, "hit"),
    finding.fingerprint,
    nestings.length > 0 && `fails in ${nestings.join(", ")}`,
  ];
  const tags = [tag(finding.severity), tag(finding.status)];
  return [
    element("h2", "", finding.title),
    element("div", "facts small", ...tags, ...facts.filter(Boolean).map((x) => element("span", "", x))),
    element("p", "", finding.summary),
    finding.reason && element("p", "reason", `Accepted: ${finding.reason}`),
    codeSection("Case", finding.case, saveButton(finding)),
    jacobianSection(report, finding.results),
    codeSection("Detail", report.detail),
    codeSection("Replay", finding.replay),
    codeSection("Standalone script", report.script),
  ].filter(Boolean);
}
