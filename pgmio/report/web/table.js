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
    const { name, title, description, parents, latent, target } = this.model.variables[v];
    const children = [...this.model.variables.keys()].filter((u) =>
      this.model.variables[u].parents.includes(v),
    );
    const facts = [name !== title && name, latent && "latent", target && "the target"].filter(
      Boolean,
    );
    const about = [
      element("h2", {}, title),
      facts.length && element("p", { class: "muted" }, facts.join(" · ")),
      description && element("p", {}, description),
      this.links("Parents", parents),
      this.links("Children", children),
    ];
    byId("about").replaceChildren(...about.filter(Boolean));
    this.sheet = this.sheetOf(this.model.variables[v], children);
    this.body = element("tbody", {});
    this.more = element("button", { class: "plain", onclick: () => this.extend() });
    byId("sheet").replaceChildren(element("table", {}, this.head(), this.body), this.more);
    byId("panel").hidden = false;
    byId("sheet").scrollTo(0, 0);
    this.extend();
  }

  // Each row has a probability for each of `states`, with columns of text before and after.
  // The captions stand over these three groups.
  sheetOf({ rows, states, parents }, children) {
    if (this.model.kind === "pdg") {
      const captions = ["", "Probability of", `Next node, for ${states.join(" / ")}`];
      return {
        rows,
        states,
        captions,
        before: [{ title: "Node", text: String }],
        after: this.successorColumns(children),
      };
    }
    if (parents.length) {
      return {
        rows,
        states,
        captions: ["Given", "Probability of"],
        before: this.parentColumns(parents),
        after: [],
      };
    }
    const before = [{ title: "State", text: (s) => states[s] }];
    return { rows: states.length, states: ["Probability"], captions: [], before, after: [] };
  }

  head() {
    const { states, captions, before, after } = this.sheet;
    const spans = [before.length, states.length, after.length];
    const groups = captions.flatMap((text, i) =>
      spans[i] ? element("th", { class: "group", colspan: spans[i] }, text) : [],
    );
    const titles = (columns) =>
      columns.map((column) => element("th", { scope: "col" }, column.title));
    const names = states.map((state) => element("th", { class: "p", scope: "col" }, state));
    return element(
      "thead",
      {},
      element("tr", {}, groups),
      element("tr", {}, titles(before), names, titles(after)),
    );
  }

  links(caption, variables) {
    const link = (v, i) => [
      i ? ", " : "",
      element(
        "button",
        { class: "link", onclick: () => this.goTo(v) },
        this.model.variables[v].title,
      ),
    ];
    return (
      variables.length &&
      element("p", {}, element("span", { class: "muted" }, `${caption}: `), variables.flatMap(link))
    );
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

  successorColumns(children) {
    const card = this.model.variables[this.variable].states.length;
    return children.map((child) => {
      const { title, successors } = this.model.variables[child];
      return {
        title,
        text: (node) => successors.slice(node * card, (node + 1) * card).join(" / "),
      };
    });
  }

  extend() {
    const { rows, states, before, after } = this.sheet;
    const { tableAt } = this.model.variables[this.variable];
    const end = Math.min(rows, this.rows.length + Math.ceil(CELLS_AT_ONCE / (states.length + 8)));
    for (let row = this.rows.length; row < end; row++) {
      const texts = (columns) => columns.map((column) => element("td", {}, column.text(row)));
      const cells = states.map((_, s) => {
        const p = this.parameters[tableAt + row * states.length + s];
        return element("td", { class: "p", style: `--p: ${p}`, title: p }, digits(p));
      });
      this.rows.push(element("tr", {}, texts(before), cells, texts(after)));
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
      line.classList.toggle(
        "excluded",
        this.sheet.before.some((column) => column.excludes?.(row)),
      );
    });
  }
}
