// The selection, the keys and the start.

const { findings, totals, notices, baseline, pageId } = JSON.parse(byId("data").textContent);
const list = byId("list");
let groups = [];
let shown = [];
let selected = null;
let missing = ""; // A fingerprint in the address that no finding has.
let isSearching = false; // Further keys then change the same step of the browser's history.

function showDetail() {
  let nothing = findings.length ? "No finding matches the filters." : "No findings.";
  if (missing) nothing = `The link names the finding ${missing}, which is not on this page.`;
  let content = [element("p", "", nothing)];
  try {
    if (selected) content = findingDetail(selected, choose);
  } catch (error) {
    // An edited report must not leave the previous finding on show.
    content = [element("h2", "", selected.title), codeSection(String(error), selected.report)];
  }
  byId("detail").replaceChildren(...content);
}

// Only the selected finding's group is unfolded.
function unfold() {
  shown = [];
  for (const group of groups) {
    const open = group.includes(selected);
    group.forEach((finding, position) => {
      finding.row.hidden = position > 0 && !open;
      if (!finding.row.hidden) shown.push(finding);
    });
  }
}

function select(finding) {
  selected?.row.removeAttribute("aria-selected");
  selected = finding;
  if (finding) missing = "";
  list.setAttribute("aria-activedescendant", finding?.row.id ?? "");
  unfold();
  showDetail();
  finding?.row.setAttribute("aria-selected", "true");
  finding?.row.scrollIntoView({ block: "nearest" });
  byId("detail").scrollTop = 0;
}

function choose(finding) {
  isSearching = false;
  select(finding);
  recordAddress(finding.fingerprint, true);
}

function arrange() {
  const found = matching(findings);
  groups = arranged(found);
  const rows = document.createDocumentFragment();
  for (const group of groups) {
    group.forEach((finding, position) => {
      const more = position === 0 && group.length > 1 ? `+${group.length - 1} alike` : "";
      finding.more.textContent = more || (finding.hits ? counted(finding.hits, "hit") : "");
      finding.row.classList.toggle("member", position > 0);
      rows.append(finding.row);
    });
  }
  list.replaceChildren(rows);
  const folded = groups.length < found.length ? `, in ${counted(groups.length, "group")}` : "";
  byId("shown").textContent = `${found.length} of ${findings.length} shown${folded}`;
  return found;
}

function onFilter(event) {
  missing = "";
  select(arrange().includes(selected) ? selected : (groups[0]?.[0] ?? null));
  const isAKey = event.target.id === "search";
  recordAddress(selected?.fingerprint ?? "", !(isAKey && isSearching));
  isSearching = isAKey;
}

function onAddress() {
  isSearching = false;
  const fingerprint = followAddress();
  const linked = findings.find((finding) => finding.fingerprint === fingerprint);
  missing = linked ? "" : fingerprint;
  arrange();
  select(linked ?? (missing ? null : (groups[0]?.[0] ?? null)));
}

// The rows stay until a filter changes, so that the next row is still the next.
function onAccepted({ detail: changed }) {
  for (const finding of changed) {
    const more = finding.more?.textContent ?? "";
    fillRow(finding);
    finding.more.textContent = more;
  }
  const unsaved = findings.filter((finding) => statusOf(finding) === "unsaved");
  Object.assign(byId("save"), {
    hidden: unsaved.length === 0,
    textContent: `Save baseline (${unsaved.length} more)`,
  });
  if (unsaved.length > 0) byId("saved").textContent = "";
  if (changed.includes(selected)) showDetail();
}

// Another tab has accepted a finding.
function onStorage({ key }) {
  const changed = findings.filter((finding) => storageKey(finding.fingerprint) === key);
  for (const { fingerprint } of changed) acceptances.set(fingerprint, JSON.parse(remembered(key)));
  onAccepted({ detail: changed });
}

function onKey(event) {
  const search = byId("search");
  const isTyping = event.target.matches("input");
  if (event.ctrlKey || event.metaKey || event.altKey || (isTyping && event.target !== search)) return;
  const arrows = { ArrowDown: 1, ArrowUp: -1 };
  const letters = { j: 1, k: -1 };
  const jumps = { PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
  let steps = isTyping ? arrows : letters;
  if (event.target === list || event.target === document.body) {
    steps = { ...arrows, ...letters, ...jumps };
  }
  if (event.key === "/" && !isTyping) {
    search.focus();
    search.select();
  } else if (event.key === "Enter" && isTyping) {
    list.focus();
  } else if (steps[event.key] && shown.length) {
    const position = shown.indexOf(selected) + steps[event.key];
    choose(shown[Math.max(0, Math.min(shown.length - 1, position))]);
  } else {
    return;
  }
  event.preventDefault();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
  showDetail();
}

function startTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => setTheme(remembered("jacfuzz-theme") ?? (prefersDark.matches ? "dark" : "light"));
  follow();
  prefersDark.addEventListener("change", follow);
  byId("theme").addEventListener("click", () => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    remember("jacfuzz-theme", theme);
    setTheme(theme);
  });
}

function start() {
  byId("totals").textContent = totals;
  for (const { title, lines } of notices) {
    const body = element("pre", "", lines.join("\n"));
    byId("notices").append(element("details", "", element("summary", "", title), body));
  }
  const members = new Map(findings.map((finding) => [finding.group, []]));
  findings.forEach((finding, position) => {
    finding.members = members.get(finding.group);
    finding.members.push(finding);
    loadAcceptance(finding);
    finding.row = Object.assign(element("li"), { id: `finding-${position}` });
    finding.row.setAttribute("role", "option");
    finding.row.addEventListener("click", () => choose(finding));
  });
  fillFilters(findings);
  startTheme();
  byId("filters").addEventListener("input", onFilter);
  document.addEventListener("keydown", onKey);
  document.addEventListener("accepted", onAccepted);
  byId("save").addEventListener("click", saveBaseline);
  addEventListener("storage", onStorage);
  addEventListener("hashchange", onAddress);
  onAccepted({ detail: findings });
  onAddress();
}

storageIsReady().then(start);
