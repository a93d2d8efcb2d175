// Accepting findings. The page cannot write a file, so it hands out the whole baseline anew.
//
// Each acceptance has its own key in the browser's storage, so that tabs do not overwrite each
// other. Once saved, it holds only for this page: a later page shows what the baseline says.

const acceptances = new Map();

function storageKey(fingerprint) {
  return `jacfuzz-accepted:${location.pathname}:${fingerprint}`;
}

function loadAcceptance({ fingerprint, status }) {
  const stored = JSON.parse(remembered(storageKey(fingerprint)) ?? "null");
  const isOutdated = status !== "new" || (stored?.savedOn ?? pageId) !== pageId;
  if (stored && isOutdated) remember(storageKey(fingerprint), null);
  acceptances.set(fingerprint, isOutdated ? null : stored);
}

function statusOf(finding) {
  const acceptance = acceptances.get(finding.fingerprint);
  if (!acceptance) return finding.status;
  return acceptance.savedOn ? "saved" : "unsaved";
}

// `acceptanceOf` gives each finding's reason and where it was saved, or null to take it back.
function setAcceptances(chosen, acceptanceOf) {
  for (const { fingerprint } of chosen) {
    const acceptance = acceptanceOf(acceptances.get(fingerprint));
    acceptances.set(fingerprint, acceptance);
    remember(storageKey(fingerprint), acceptance && JSON.stringify(acceptance));
  }
  document.dispatchEvent(new CustomEvent("accepted", { detail: chosen }));
}

function saveBaseline() {
  const accepted = findings.filter((finding) => acceptances.get(finding.fingerprint));
  const file = JSON.parse(baseline.text);
  for (const { entry, fingerprint } of accepted) {
    file.known.push({ ...entry, reason: acceptances.get(fingerprint).reason });
  }
  download(baseline.name, `${JSON.stringify(file, null, 2)}\n`);
  setAcceptances(accepted, ({ reason }) => ({ reason, savedOn: pageId }));
  byId("saved").textContent =
    `Your browser has downloaded ${baseline.name}. Move it into your project, and pass it to ` +
    `jacfuzz fuzz, replay or triage as --baseline, or to pytest as --jacfuzz-baseline.`;
}

function acceptSection(finding) {
  const acceptance = acceptances.get(finding.fingerprint);
  if (acceptance) {
    const state = acceptance.savedOn ? "Accepted in the baseline that you saved" : "To be accepted once you save the baseline";
    const undo = button("Undo", () => setAcceptances([finding], () => null));
    return element("p", "reason", `${state}: ${acceptance.reason} `, undo);
  }
  if (finding.status !== "new") return element("p", "reason", `Accepted: ${finding.reason}`);
  const reason = Object.assign(element("input"), { placeholder: "Why it is accepted", required: true });
  reason.setAttribute("aria-label", "Reason");
  const accept = (chosen) => {
    reason.value = reason.value.trim();
    if (reason.reportValidity()) setAcceptances(chosen, () => ({ reason: reason.value }));
  };
  reason.addEventListener("keydown", (event) => event.key === "Enter" && accept([finding]));
  const open = finding.members.filter((member) => statusOf(member) === "new");
  const names = [...new Set(open.map((member) => member.op))].join(", ");
  return element(
    "div",
    "accept",
    reason,
    button("Accept", () => accept([finding])),
    open.length > 1 && button(`Accept all ${open.length} of the group`, () => accept(open)),
    open.length > 1 && element("span", "small members", `The group has findings in ${names}.`),
  );
}
