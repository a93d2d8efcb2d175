// Builds an element. Children that are strings become text nodes, so users' text is never markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function byId(id) {
  return document.getElementById(id);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function button(label, action) {
  const node = element("button", "", label);
  node.addEventListener("click", () => action(node));
  return node;
}

function section(title, remark, actions, ...content) {
  const heading = [element("h3", "", title), element("span", "small", remark), ...actions];
  return element("section", "", element("div", "heading", ...heading), ...content);
}

function tag(word) {
  return element("span", `tag ${word}`, word);
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(element("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

// Chromium gives a local file a throwaway storage if it asks before the browser has finished
// opening it. An answer from IndexedDB comes only after that, and so does a refusal.
async function storageIsReady() {
  try {
    await indexedDB.databases();
  } catch {
    // See below.
  }
}

// A browser may deny a local file its storage. The page then only forgets.
function remembered(key) {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

// Null forgets it.
function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  } catch {
    // See above.
  }
}
