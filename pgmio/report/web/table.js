// The side panel, with a variable's probability table or, in a decision graph, its nodes.

const CELLS_AT_ONCE = 4000;

class TablePanel {
  // `goTo(variable)` follows a link to another variable.
  constructor(model, parameters, goTo) {
    Object.assign(this, { model, parameters, goTo, variable: null, rows: [] });
  }

  close() {
    this.variable = null;
    this.rows = [];
    byId("panel").hidden = true;
  }

  open(v, evidence) {
    Object.assign(this, { variable: v, evidence, rows: [] });
    const { name, title, description, parents, states, latent, target } = this.model.variables[v];
    const children = this.model.arcs.filter(([parent]) => parent === v).map(([, child]) => child);
    const facts = [name !== title && name, latent && "latent", target && "the target"].filter(Boolean);
    const about = [
      element("h2", {}, title),
      facts.length && element("p", { class: "muted" }, facts.join(" · ")),
      description && element("p", {}, description),
      this.links("Parents", parents),
      this.links("Children", children),
    ];
    byId("about").replaceChildren(...about.filter(Boolean));
    const [before, after] = this.model.kind === "pdg" ? this.nodeColumns(children) : [this.parentColumns(parents), []];
    this.columns = { before, after };
    const group = (text, span) => (span ? element("th", { class: "group", colspan: span }, text) : []);
    const heads = (texts, kind = "") => texts.map((text) => element("th", { class: kind, scope: "col" }, text));
    const titles = (columns) => heads(columns.map((column) => column.title));
    const groups = [
      group(this.model.kind === "pdg" ? "" : "Given", before.length),
      group("Probability of", states.length),
      group(`Next node, for ${states.join(" / ")}`, after.length),
    ];
    const head = element("thead", {}, element("tr", {}, ...groups), element("tr", {}, titles(before), heads(states, "p"), titles(after)));
    this.body = element("tbody", {});
    this.more = element("button", { class: "plain", onclick: () => this.extend() });
    byId("sheet").replaceChildren(element("table", {}, head, this.body), this.more);
    byId("panel").hidden = false;
    byId("sheet").scrollTo(0, 0);
    this.extend();
  }

  links(caption, variables) {
    const link = (v, i) => [
      i ? ", " : "",
      element("button", { class: "link", onclick: () => this.goTo(v) }, this.model.variables[v].title),
    ];
    return variables.length && element("p", {}, element("span", { class: "muted" }, `${caption}: `), variables.flatMap(link));
  }

  // A column has a title and each row's text. Rows run with the last parent fastest.
  parentColumns(parents) {
    let stride = this.model.variables[this.variable].rows;
    return parents.map((parent) => {
      const { title, states } = this.model.variables[parent];
      const step = (stride /= states.length);
      const state = (row) => Math.floor(row / step) % states.length;
      const excludes = (row) => (this.evidence.get(parent) ?? state(row)) !== state(row);
      return { title, text: (row) => states[state(row)], excludes };
    });
  }

  nodeColumns(children) {
    const card = this.model.variables[this.variable].states.length;
    const next = children.map((child) => {
      const { title, successors } = this.model.variables[child];
      return { title, text: (node) => successors.slice(node * card, (node + 1) * card).join(" / ") };
    });
    return [[{ title: "Node", text: String }], next];
  }

  extend() {
    const { rows, states, tableAt } = this.model.variables[this.variable];
    const end = Math.min(rows, this.rows.length + Math.ceil(CELLS_AT_ONCE / (states.length + 8)));
    for (let row = this.rows.length; row < end; row++) {
      const texts = (columns) => columns.map((column) => element("td", {}, column.text(row)));
      const cells = states.map((_, s) => {
        const p = this.parameters[tableAt + row * states.length + s];
        return element("td", { class: "p", style: `--p: ${p}`, title: p }, digits(p));
      });
      this.rows.push(element("tr", {}, texts(this.columns.before), cells, texts(this.columns.after)));
      this.body.append(this.rows[row]);
    }
    this.more.hidden = end === rows;
    this.more.textContent = `Show more (${(rows - end).toLocaleString("en")} rows remain)`;
    this.show(this.evidence);
  }

  // Fades the rows that the evidence on the parents rules out.
  show(evidence) {
    this.evidence = evidence;
    this.rows.forEach((line, row) => {
      line.classList.toggle("excluded", this.columns.before.some((column) => column.excludes?.(row)));
    });
  }
}
