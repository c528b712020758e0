// The nodes with their bars, and the arcs.

const MOST_ANIMATED_BARS = 120; // more would make a click lag on a slow machine
const LEAST_MOVE = 0.01;

class Graph {
  // `actions` has toggle(variable, state), open(variable) and reveal(box).
  constructor(model, priors, actions) {
    Object.assign(this, { variables: model.variables, actions, lit: [] });
    this.arcs = model.arcs.map(([parent, child, line, head]) => {
      const paths = [
        element("path", { class: "line", d: line }),
        element("path", { class: "head", d: head }),
      ];
      return {
        parent,
        child,
        group: byId("arcs").appendChild(element("g", { class: "arc" }, paths)),
      };
    });
    this.rows = this.variables.map(({ states }, v) =>
      states.map((_, s) => this.row(v, s, priors[v][s])),
    );
    this.nodes = this.variables.map((_, v) => this.node(v));
    for (const node of this.nodes) byId("world").append(node);
    byId("world").classList.toggle("lively", this.rows.flat().length <= MOST_ANIMATED_BARS);
  }

  row(v, s, prior) {
    const state = this.variables[v].states[s];
    const bar = element("span", { class: "bar" });
    const tick = element("span", { class: "prior", style: `left: calc(${prior} * (100% - 1px))` });
    const number = element("span", { class: "number" });
    const button = element(
      "button",
      {
        class: "state",
        tabindex: s ? -1 : 0,
        onclick: () => this.actions.toggle(v, s),
        onkeydown: (event) => this.key(event, v, s),
        onfocus: () => this.focused(v, s),
        onblur: () => this.trace(null),
        onpointerover: () => this.describe(this.rows[v][s]),
      },
      element("span", { class: "label" }, state),
      element("span", { class: "track" }, bar, tick),
      number,
    );
    return { state, prior, button, bar, number };
  }

  node(v) {
    const { name, title, description, box, stateWidth, titleRoom, latent, target } =
      this.variables[v];
    const [left, top, width, height] = box;
    const tip = [title, name === title ? "" : name, description, "Click for its table"];
    const heading = element(
      "button",
      {
        class: "name",
        tabindex: -1,
        title: tip.filter(Boolean).join("\n"),
        onclick: () => this.actions.open(v),
      },
      element("span", {}, title),
    );
    const long = 18 * this.rows[v].length > height - 26;
    return element(
      "div",
      {
        class: ["node", latent && "latent", target && "target"].filter(Boolean).join(" "),
        style: `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px; --state-width: ${stateWidth}px; --title-room: ${titleRoom}px`,
        role: "group",
        "aria-label": title,
        "data-variable": name,
        onpointerenter: () => this.trace(v),
        onpointerleave: () => this.trace(null),
      },
      heading,
      element(
        "div",
        { class: long ? "states long" : "states" },
        this.rows[v].map((row) => row.button),
      ),
    );
  }

  show(evidence, posteriors) {
    this.rows.forEach((rows, v) => {
      this.nodes[v].classList.toggle("observed", evidence.has(v));
      rows.forEach((row, s) => {
        const pressed = evidence.get(v) === s;
        const p = posteriors ? posteriors[v][s] : null;
        if (p === row.p && pressed === row.pressed) return;
        Object.assign(row, { p, pressed });
        row.bar.style.width = `${100 * (p ?? pressed)}%`;
        row.number.textContent = p === null ? "–" : percent(p);
        row.button.dataset.p = p ?? "";
        row.button.classList.toggle("zero", !p);
        row.button.classList.toggle("moved", p !== null && Math.abs(p - row.prior) > LEAST_MOVE);
        row.button.setAttribute("aria-pressed", pressed);
        if (row.button.title) this.describe(row);
      });
    });
  }

  describe({ state, p, prior, button }) {
    const before = p === prior ? "" : ` (${digits(prior)} with no evidence)`;
    button.title = p === null ? state : `${state}: ${digits(p)}${before}`;
  }

  // Lights up a variable's arcs, its parents and its children.
  trace(v) {
    for (const lit of this.lit) lit.classList.remove("in", "out", "parent", "child");
    this.lit = [];
    for (const { parent, child, group } of this.arcs) {
      if (parent !== v && child !== v) continue;
      const other = this.nodes[parent === v ? child : parent];
      group.classList.add(parent === v ? "out" : "in");
      other.classList.add(parent === v ? "child" : "parent");
      byId("arcs").append(group);
      this.lit.push(group, other);
    }
    byId("arcs").classList.toggle("tracing", this.lit.length > 0);
  }

  mark(className, test) {
    this.nodes.forEach((node, v) => node.classList.toggle(className, test(v)));
  }

  focus(v, s = this.rows[v].findIndex((row) => row.button.tabIndex === 0)) {
    this.rows[v][s].button.focus();
  }

  // Each node is one stop for the tab key, at the state that was last in focus.
  focused(v, s) {
    this.rows[v].forEach((row, i) => (row.button.tabIndex = i === s ? 0 : -1));
    if (!this.rows[v][s].button.matches(":focus-visible")) return;
    this.actions.reveal(this.variables[v].box);
    this.trace(v);
  }

  // The nearest variable along an axis, forwards or backwards; straight ahead counts as nearer.
  neighbour(v, axis, sign) {
    const middle = (u, along) =>
      this.variables[u].box[along] + this.variables[u].box[along + 2] / 2;
    let [best, least] = [v, Infinity];
    this.variables.forEach((_, u) => {
      const ahead = sign * (middle(u, axis) - middle(v, axis));
      const distance = ahead + 2 * Math.abs(middle(u, 1 - axis) - middle(v, 1 - axis));
      if (ahead > this.variables[v].box[axis + 2] / 2 && distance < least)
        [best, least] = [u, distance];
    });
    return best;
  }

  step(v, s, sign) {
    const next = this.rows[v][s + sign] ? v : this.neighbour(v, 1, sign);
    if (next !== v) this.focus(next, sign > 0 ? 0 : this.rows[next].length - 1);
    else if (this.rows[v][s + sign]) this.focus(v, s + sign);
  }

  key(event, v, s) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      arrowup: () => this.step(v, s, -1),
      arrowdown: () => this.step(v, s, 1),
      arrowleft: () => this.focus(this.neighbour(v, 0, -1)),
      arrowright: () => this.focus(this.neighbour(v, 0, 1)),
      t: () => this.actions.open(v),
    }[event.key.toLowerCase()];
    if (!action || (event.shiftKey && event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}
