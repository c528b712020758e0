// Holds the evidence, and ties the parts together.

const ZOOM_STEP = 1.3;
const PAN_STEP = 120;

class Page {
  constructor(model, circuit) {
    Object.assign(this, { model, circuit, evidence: new Map(), history: [] });
    this.view = new View(model.size);
    this.graph = new Graph(model, circuit.solve(this.evidence).posteriors, {
      toggle: (v, s) => this.toggle(v, s),
      open: (v) => this.open(this.panel.variable === v ? null : v),
      reveal: (box) => this.view.reveal(box),
    });
    this.panel = new TablePanel(model, circuit.parameters, (v) => this.goTo(v));
    this.search = new Search(model.variables, {
      goTo: (v) => this.goTo(v),
      narrow: (found) => this.graph.mark("unmatched", (v) => found !== null && !found.has(v)),
    });
    this.listen();
    this.update();
  }

  toggle(v, s) {
    const evidence = new Map(this.evidence);
    if (evidence.get(v) === s) evidence.delete(v);
    else evidence.set(v, s);
    this.observe(evidence);
  }

  observe(evidence) {
    this.history.push(this.evidence);
    this.evidence = evidence;
    this.update();
  }

  undo() {
    this.evidence = this.history.pop() ?? this.evidence;
    this.update();
  }

  update() {
    const { logEvidence, posteriors } = this.circuit.solve(this.evidence);
    this.graph.show(this.evidence, posteriors);
    this.panel.show(this.evidence);
    const probability = byId("probability");
    probability.replaceChildren("P(evidence) = ", element("strong", {}, fromLog(logEvidence)));
    probability.title = `Its natural logarithm is ${logEvidence}`;
    probability.dataset.log = logEvidence;
    const findings = [...this.evidence].map(([v, s]) => {
      const { title, states } = this.model.variables[v];
      const attributes = {
        class: "finding",
        title: "Clear this finding",
        onclick: () => this.toggle(v, s),
      };
      return element("button", attributes, `${title} = `, element("strong", {}, states[s]));
    });
    const hint = element(
      "span",
      { class: "muted" },
      "Click a state to observe it, or a name for its table.",
    );
    byId("findings").replaceChildren(...(findings.length ? findings : [hint]));
    byId("clear").hidden = !findings.length;
    byId("impossible").hidden = posteriors !== null;
    document.body.classList.toggle("impossible", posteriors === null);
  }

  // Shows a variable's table, or with null none.
  open(v) {
    const last = this.panel.variable;
    const hadFocus = byId("panel").contains(document.activeElement);
    this.graph.mark("chosen", (u) => u === v);
    if (v === null) {
      this.panel.close();
      if (hadFocus) this.graph.focus(last);
    } else {
      this.panel.open(v, this.evidence);
      if (!this.view.fitted) this.view.reveal(this.model.variables[v].box);
    }
  }

  goTo(v) {
    if (this.panel.variable !== null) this.open(v);
    if (!this.view.fitted || this.view.fittingScale < 0.9) {
      this.view.centre(this.model.variables[v].box, Math.max(this.view.scale, 1));
    }
    this.graph.mark("chosen", (u) => u === v);
    this.graph.focus(v);
    this.graph.trace(v);
  }

  listen() {
    const pan = (dx, dy) => () => this.view.pan(dx * PAN_STEP, dy * PAN_STEP);
    const commands = [
      ["clear", ["c"], () => this.evidence.size && this.observe(new Map())],
      ["undo", ["u"], () => this.undo()],
      ["zoom-in", ["+", "="], () => this.view.zoom(ZOOM_STEP)],
      ["zoom-out", ["-"], () => this.view.zoom(1 / ZOOM_STEP)],
      ["fit", ["0"], () => this.view.fit()],
      ["close-panel", ["escape"], () => this.open(null)],
      ["open-help", ["?"], () => byId("help").showModal()],
      [null, ["/"], () => byId("search").focus()],
      [null, ["arrowleft"], pan(1, 0)],
      [null, ["arrowright"], pan(-1, 0)],
      [null, ["arrowup"], pan(0, 1)],
      [null, ["arrowdown"], pan(0, -1)],
    ];
    for (const [id, , command] of commands) if (id) byId(id).addEventListener("click", command);
    addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open) return;
      if (event.key.startsWith("Arrow") && byId("panel").contains(event.target)) return;
      const command = commands.find(([, keys]) => keys.includes(event.key.toLowerCase()));
      if (!command) return;
      event.preventDefault();
      command[2]();
    });
  }
}

async function start() {
  const model = JSON.parse(byId("model").textContent);
  const cards = model.variables.map((variable) => variable.states.length);
  new Page(model, await Circuit.unpack(model.circuit, cards));
}

start().catch((error) => {
  byId("probability").textContent =
    `This page needs a browser from 2023 or later (${error.message}).`;
  throw error;
});
