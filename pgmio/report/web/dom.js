// Elements and numbers. A model's words only ever become text nodes and attribute values.

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const made = ["g", "path"].includes(tag)
    ? document.createElementNS(byId("arcs").namespaceURI, tag)
    : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else made.setAttribute(key, value);
  }
  for (const child of children.flat()) made.append(child);
  return made;
}

const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

// Only the impossible is 0%, and only the certain is 100%.
function percent(p) {
  if (p === 0 || p === 1) return `${100 * p}%`;
  if (p < 0.0005) return "<0.1%";
  return p >= 0.9995 ? ">99.9%" : `${(100 * p).toFixed(1)}%`;
}

// Four digits, and more where four would round a doubt away.
function digits(p) {
  const text = String(Number(p.toPrecision(p > 0.9999 ? 12 : 4)));
  return p > 0 && p < 1e-4 ? Number(text).toExponential() : text;
}

// A probability from its log, which may lie far below what a float holds.
function fromLog(log) {
  if (log === -Infinity || log > Math.log(1e-4)) return [digits(Math.exp(log))];
  const power = Math.floor(log / Math.LN10);
  const [mantissa, carry] = Math.exp(log - power * Math.LN10)
    .toExponential(3)
    .split("e");
  return [`${Number(mantissa)} × 10`, element("sup", {}, `−${-power - Number(carry)}`)];
}
