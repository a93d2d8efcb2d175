// Accepting findings. The page cannot write a file, so it hands out the whole baseline anew.

const ACCEPTED_KEY = `jacfuzz-accepted:${location.pathname}`;
const reasons = new Map(JSON.parse(remembered(ACCEPTED_KEY) ?? "[]"));

function statusOf(finding) {
  return finding.status === "new" && reasons.has(finding.fingerprint) ? "unsaved" : finding.status;
}

function setReason(chosen, reason) {
  for (const { fingerprint } of chosen) {
    if (reason) reasons.set(fingerprint, reason);
    else reasons.delete(fingerprint);
  }
  remember(ACCEPTED_KEY, JSON.stringify([...reasons]));
  document.dispatchEvent(new CustomEvent("accepted", { detail: chosen }));
}

// `text` is the baseline that the page was made with.
function baselineWith(text, unsaved) {
  const baseline = JSON.parse(text);
  for (const { entry, fingerprint } of unsaved) {
    baseline.known.push({ ...entry, reason: reasons.get(fingerprint) });
  }
  return `${JSON.stringify(baseline, null, 2)}\n`;
}

function acceptSection(finding) {
  if (statusOf(finding) === "unsaved") {
    const text = `To be accepted once you save the baseline: ${reasons.get(finding.fingerprint)} `;
    return element("p", "reason", text, button("Undo", () => setReason([finding], "")));
  }
  if (finding.status !== "new") return element("p", "reason", `Accepted: ${finding.reason}`);
  const reason = Object.assign(element("input"), { placeholder: "Why it is accepted", required: true });
  reason.setAttribute("aria-label", "Reason");
  const accept = (chosen) => {
    reason.value = reason.value.trim();
    if (reason.reportValidity()) setReason(chosen, reason.value);
  };
  const open = finding.members.filter((member) => statusOf(member) === "new");
  return element(
    "div",
    "accept",
    reason,
    button("Accept", () => accept([finding])),
    open.length > 1 && button(`Accept all ${open.length} of the group`, () => accept(open)),
  );
}
