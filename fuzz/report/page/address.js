// The page's address holds the finding on show and the filters, as #FINGERPRINT?mode=forward.

const CONTROLS = [
  "search", "severity", "framework", "verdict", "mode", "order", "trigger", "status", "sort", "fold",
];

function currentAddress(fingerprint) {
  const set = CONTROLS.map((id) => [id, byId(id).value]).filter(([, value]) => value);
  const query = new URLSearchParams(set).toString();
  return `#${encodeURIComponent(fingerprint)}${query && "?"}${query}`;
}

// Sets the controls, and gives the fingerprint.
function followAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const values = new URLSearchParams(query);
  for (const id of CONTROLS) {
    const control = byId(id);
    const value = values.get(id) ?? "";
    // A filter that matches nothing on this page must still show, and still apply.
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.append(new Option(value));
    }
    control.value = value;
  }
  return new URLSearchParams(`name=${name}`).get("name");
}

function recordAddress(fingerprint, isAStep) {
  const address = currentAddress(fingerprint);
  if (address !== location.hash) history[isAStep ? "pushState" : "replaceState"](null, "", address);
}
