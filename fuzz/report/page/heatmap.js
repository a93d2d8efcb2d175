// Heat maps of a report's Jacobians. A matrix is a list of rows; null is an undecided entry.

const MAX_TABLE = { rows: 12, columns: 6 };
const MOST_MARKS = 400;
const NONFINITE = { nan: NaN, inf: Infinity, "-inf": -Infinity };

function toMatrix(rows) {
  return rows ? rows.map((row) => row.map((x) => (typeof x === "string" ? NONFINITE[x] : x))) : null;
}

function subtract(a, b) {
  if (!a || !b) return null;
  const entry = (x, y) => (x === null || y === null || y === undefined ? null : x - y);
  return a.map((row, i) => row.map((x, j) => entry(x, b[i]?.[j])));
}

function largest(matrices) {
  const sizes = matrices.flat(2).filter(Number.isFinite).map(Math.abs);
  return sizes.reduce((a, b) => Math.max(a, b), 0);
}

// The places of the entries that are clearly off. The report does not hold each one's tolerance.
function wrongEntries(matrix, numeric) {
  const errors = subtract(matrix, numeric) ?? [];
  const least = Math.max(largest([errors]) / 50, largest([numeric ?? []]) * 1e-6);
  return errors.flatMap((row, i) =>
    row.flatMap((error, j) => (error !== null && !(Math.abs(error) <= least) ? [[i, j]] : [])),
  );
}

function numberText(x, digits) {
  if (x === null) return "?";
  if (!Number.isFinite(x)) return String(x).replace("Infinity", "inf");
  if (x === 0) return "0";
  const rounded = Number(x.toPrecision(digits));
  const plain = Math.abs(x) >= 1e-3 && Math.abs(x) < 1e5;
  return plain ? String(rounded) : rounded.toExponential().replace("+", "");
}

function elementNames(name, shape) {
  let indices = [[]];
  if (shape.includes(0)) return [];
  for (const size of shape) {
    indices = indices.flatMap((index) => Array.from({ length: size }, (_, i) => [...index, i]));
  }
  return indices.map((index) => (index.length ? `${name}[${index.join(",")}]` : name));
}

// Above order 1, a row is an output element and one input element for each inner order.
function axisLabels(report, resultNames) {
  if (report.directions) return { row: (i) => `u${i}`, column: (j) => `v${j}` };
  const inputs = new Map(report.case.inputs.map((input) => [input.name, input]));
  const isFloat = (tensor) => tensor.dtype.includes("f");
  const wrt = report.case.wrt ?? report.case.inputs.filter(isFloat).map((input) => input.name);
  const columns = wrt.flatMap((name) => elementNames(name, inputs.get(name).shape ?? []));
  const values = report.values ?? [];
  // A user's function can return several tensors under one name.
  const resultName = (i) => (values.length === resultNames.length ? resultNames[i] : `out[${i}]`);
  const outputs = values.flatMap((value, i) =>
    isFloat(value) ? elementNames(resultName(i), value.shape) : [],
  );
  const row = (i, order = report.order) =>
    order > 1
      ? `${row(Math.floor(i / columns.length), order - 1)} ${columns[i % columns.length]}`
      : (outputs[i] ?? `row ${i}`);
  return { row, column: (j) => columns[j] ?? `column ${j}` };
}

function palette() {
  const style = getComputedStyle(document.documentElement);
  const rgb = (name) => style.getPropertyValue(name).match(/\w\w/g).map((x) => parseInt(x, 16));
  const names = ["zero", "positive", "negative", "nonfinite", "faint"];
  return Object.fromEntries(names.map((name) => [name, rgb(`--${name}`)]));
}

function colour(x, scale, colours) {
  if (x === null) return colours.faint;
  if (!Number.isFinite(x)) return colours.nonfinite;
  // The root keeps small entries visible beside large ones.
  const strength = scale > 0 ? Math.sqrt(Math.abs(x) / scale) : 0;
  const end = x > 0 ? colours.positive : colours.negative;
  return colours.zero.map((zero, k) => Math.round(zero + (end[k] - zero) * strength));
}

function tableMap({ matrix, scale, worst, wrong = [], labels, colours, point }) {
  const header = (text, scope) => Object.assign(element("th", "", text), { scope });
  const cell = (x, i, j) => {
    const node = element("td", "", numberText(x, 3));
    if (x === null) node.classList.add("undecided");
    else if (!Number.isFinite(x)) node.classList.add("nonfinite");
    else node.style.background = `rgb(${colour(x, scale, colours)})`;
    node.classList.toggle("worst", i === worst?.row && j === worst?.column);
    node.classList.toggle("wrong", wrong.some(([row, column]) => row === i && column === j));
    node.addEventListener("pointerenter", () => point(i, j));
    return node;
  };
  const top = matrix[0].map((_, j) => header(labels.column(j).replace("[", "\n["), "col"));
  const rows = matrix.map((row, i) =>
    element("tr", "", header(labels.row(i), "row"), ...row.map((x, j) => cell(x, i, j))),
  );
  return element("table", "", element("tr", "", element("th"), ...top), ...rows);
}

// One pixel for each entry, stretched. The arrow keys read entries out as the pointer does.
function canvasMap({ title, matrix, scale, worst, wrong = [], colours, point }) {
  const [height, width] = [matrix.length, matrix[0].length];
  const canvas = Object.assign(element("canvas"), { width, height, tabIndex: 0 });
  const pixels = matrix.flat().flatMap((x) => [...colour(x, scale, colours), 255]);
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), width), 0, 0);
  canvas.style.height = `${Math.min(height * 24, 180)}px`;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `${title}: ${height} rows by ${width} columns`);

  let at = [worst?.row ?? 0, worst?.column ?? 0];
  const clamp = (x, size) => Math.max(0, Math.min(size - 1, Math.floor(x)));
  const move = (i, j) => point(...(at = [clamp(i, height), clamp(j, width)]));
  canvas.addEventListener("focus", () => move(...at));
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) =>
    move((offsetY / canvas.clientHeight) * height, (offsetX / canvas.clientWidth) * width),
  );
  canvas.addEventListener("keydown", (event) => {
    const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
    const step = steps[event.key];
    if (!step) return;
    event.preventDefault();
    move(at[0] + step[0], at[1] + step[1]);
  });

  const mark = (className, [i, j]) => {
    const node = element("i", `mark ${className}`);
    const [top, left] = [(100 * (i + 0.5)) / height, (100 * (j + 0.5)) / width];
    node.style.cssText = `top:${top}%;left:${left}%;width:${100 / width}%;height:${100 / height}%`;
    return node;
  };
  const step = Math.ceil(wrong.length / MOST_MARKS);
  const marks = wrong.filter((_, k) => k % step === 0).map((place) => mark("wrong", place));
  const frame = element("div", "frame", canvas, ...marks, worst && mark("worst", at));
  frame.style.maxWidth = `${width * 24}px`;
  return frame;
}

function heatMap(map, readout) {
  const { title, matrix, labels } = map;
  const caption = element("figcaption", map.blamed ? "error" : "", element("span", "", title));
  const figure = element("figure", map.blamed ? "blamed" : "", caption);
  if (!matrix?.[0]?.length) {
    figure.append(element("p", "small", matrix ? "Empty." : "Not available."));
    return figure;
  }
  const nonfinite = matrix.flat().filter((x) => x !== null && !Number.isFinite(x)).length;
  const remark = nonfinite ? `${nonfinite} not finite` : `max ${numberText(largest([matrix]), 3)}`;
  caption.append(element("span", "small", remark));
  const point = (i, j) => {
    const value = numberText(matrix[i][j], 17);
    readout.value = `${title}: ∂ ${labels.row(i)} / ∂ ${labels.column(j)} = ${value}`;
  };
  const small = matrix.length <= MAX_TABLE.rows && matrix[0].length <= MAX_TABLE.columns;
  figure.append((small ? tableMap : canvasMap)({ ...map, point }));
  return figure;
}

function legend(readout) {
  const key = (className, text) => element("span", "", element("i", className), text);
  const keys = [
    key("ramp", "negative to positive"),
    key("nonfinite", "NaN or infinite"),
    key("undecided", "? undecided"),
    key("wrong", "wrong"),
    key("worst", "worst entry"),
  ];
  return element("div", "legend small", ...keys, readout);
}

// Not so if the fault is in a value, or needs a particular cotangent or a direction along ties.
function isInTheJacobians(report) {
  const worst = report.mismatch?.worst;
  return Boolean(worst) && !worst.of_a_value && !worst.tied && !report.convention;
}

// Null if they are empty, or would all agree although the finding is an error.
function jacobianSection(report, resultNames) {
  const source = report.directions ?? report.jacobians ?? {};
  const { reverse, forward, numeric } = source;
  const [r, f, n] = [reverse, forward, numeric].map(toMatrix);
  const isElsewhere = report.mismatch?.worst && !isInTheJacobians(report);
  if (isElsewhere || ![r, f, n].some((matrix) => matrix?.[0]?.length)) return null;
  const differences = [subtract(r, n), subtract(f, n), subtract(r, f)];
  const scale = largest([r, f, n]);
  // Without the floor, a difference that is mere rounding would be drawn in full colour.
  const differenceScale = Math.max(largest(differences), scale * 1e-6);
  const worst = report.mismatch?.worst;
  const own = (mode, matrix) => {
    const blamed = report.modes.includes(mode) || worst?.mode === mode;
    return { blamed, wrong: blamed ? wrongEntries(matrix, n) : [], worst: worst?.mode === mode ? worst : null };
  };
  const mapped = report.modes.includes("vmap") ? " under vmap" : "";
  const maps = [
    { title: `reverse${mapped}`, matrix: r, scale, ...own("reverse", r) },
    { title: `forward${mapped}`, matrix: f, scale, ...own("forward", f) },
    { title: "numeric", matrix: n, scale, worst },
    { title: "reverse − numeric", matrix: differences[0], scale: differenceScale },
    { title: "forward − numeric", matrix: differences[1], scale: differenceScale },
    { title: "reverse − forward", matrix: differences[2], scale: differenceScale },
  ];
  const shared = { labels: axisLabels(report, resultNames), colours: palette() };
  const readout = element("output");
  const figures = maps.map((map) => heatMap({ ...map, ...shared }, readout));
  const remark = report.directions
    ? "too large to hold: each entry is u · J · v for random directions u and v"
    : "a row for each output element, a column for each input element";
  const title = report.order > 1 ? `Derivatives of order ${report.order}` : "Jacobians";
  return section(title, remark, [], element("div", "maps", ...figures), legend(readout));
}
