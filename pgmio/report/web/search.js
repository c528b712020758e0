// Finds variables by their label, name, states or description.

const MOST_MATCHES = 10;

// Case, accents and underscores do not count.
const folded = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

class Search {
  // `actions` has goTo(variable), and narrow(variables), which gets null when the search ends.
  constructor(variables, actions) {
    Object.assign(this, { variables, actions, found: [], at: 0 });
    this.input = byId("search");
    this.input.addEventListener("input", () => this.find());
    this.input.addEventListener("blur", () => this.end());
    this.input.addEventListener("keydown", (event) => this.key(event));
    // The input keeps the focus, or the list would be gone before its click.
    byId("matches").addEventListener("mousedown", (event) => event.preventDefault());
  }

  // How well a variable matches (0 is best), and the words that do. Null if none do.
  match({ title, name, states, description }, query) {
    const texts = [title, name, ...states, description];
    const i = texts.findIndex((text) => folded(text).includes(query));
    if (i < 0) return null;
    if (i > 1) return { rank: 3, words: texts[i] };
    const names = [title, name].map(folded);
    const rank = names.includes(query) ? 0 : names.some((text) => text.startsWith(query)) ? 1 : 2;
    return { rank, words: name === title ? "" : name };
  }

  find() {
    const query = folded(this.input.value).trim();
    const all = query
      ? this.variables.map((variable, v) => ({ v, ...this.match(variable, query) }))
      : [];
    this.found = all.filter((match) => "rank" in match).sort((a, b) => a.rank - b.rank);
    this.actions.narrow(query ? new Set(this.found.map((match) => match.v)) : null);
    byId("matches").hidden = !query;
    this.input.setAttribute("aria-expanded", Boolean(query));
    this.list(0);
  }

  list(at) {
    const shown = this.found.slice(0, MOST_MATCHES);
    this.at = (at + shown.length) % shown.length;
    const items = shown.map(({ v, words }, i) =>
      element(
        "li",
        {
          id: `match-${i}`,
          role: "option",
          "aria-selected": i === this.at,
          onclick: () => this.choose(v),
        },
        element("span", {}, this.variables[v].title),
        element("span", { class: "muted" }, words),
      ),
    );
    const rest = this.found.length - shown.length;
    if (rest || !shown.length) {
      items.push(
        element("li", { class: "muted" }, rest ? `and ${rest} more` : "No variable matches"),
      );
    }
    byId("matches").replaceChildren(...items);
    this.input.setAttribute("aria-activedescendant", shown.length ? `match-${this.at}` : "");
  }

  choose(v) {
    this.input.blur();
    this.actions.goTo(v);
  }

  end() {
    this.input.value = "";
    this.find();
  }

  key(event) {
    event.stopPropagation();
    if (event.key === "Escape") this.input.blur();
    else if (!this.found.length || event.isComposing) return;
    else if (event.key === "Enter") this.choose(this.found[this.at].v);
    else if (event.key === "ArrowDown") this.list(this.at + 1);
    else if (event.key === "ArrowUp") this.list(this.at - 1);
    else return;
    event.preventDefault();
  }
}
