// Exact inference on the model's circuit. It works in logarithms, so that no amount of evidence
// underflows. Slot 0 is the constant 1, then come the indicators, and then the sums.

async function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

async function runningSums(text) {
  const numbers = new Int32Array(await inflate(text));
  for (let i = 1; i < numbers.length; i++) numbers[i] += numbers[i - 1];
  return numbers;
}

class Circuit {
  static async unpack({ parameters, ...columns }, cards) {
    const arrays = { parameters: new Float64Array(await inflate(parameters)) };
    for (const [key, text] of Object.entries(columns)) arrays[key] = await runningSums(text);
    return new Circuit(arrays, cards);
  }

  // Sum i adds slot a[e] * slot b[e] * parameter p[e] over its entries e, which stop at ends[i].
  // Indicator i is for state states[i] of variable variables[i].
  constructor(arrays, cards) {
    Object.assign(this, arrays, { cards });
    this.logParameters = this.parameters.map(Math.log);
    this.firstSum = 1 + this.states.length;
    this.logs = new Float64Array(this.firstSum + this.ends.length);
    this.flows = new Float64Array(this.logs.length);
    this.shares = new Float64Array(this.a.length);
  }

  // `evidence` maps variables to states. The posteriors are null if it is impossible.
  solve(evidence) {
    const { variables, states, logs, flows } = this;
    states.forEach((state, i) => {
      logs[1 + i] = (evidence.get(variables[i]) ?? state) === state ? 0 : -Infinity;
    });
    const logEvidence = this.upward();
    if (logEvidence === -Infinity) return { logEvidence, posteriors: null };
    this.downward();
    // A variable with one state may have no indicator.
    const posteriors = this.cards.map((card) => new Float64Array(card).fill(1));
    states.forEach((state, i) => {
      posteriors[variables[i]][state] = flows[1 + i];
    });
    for (const p of posteriors) {
      const total = p.reduce((sum, x) => sum + x);
      p.forEach((x, state) => (p[state] = x / total));
    }
    return { logEvidence: evidence.size ? Math.min(logEvidence, 0) : 0, posteriors };
  }

  // Works out every slot's log, and each entry's share of its sum.
  upward() {
    const { a, b, p, ends, logs, shares, logParameters, firstSum } = this;
    for (let i = 0, start = 0; i < ends.length; start = ends[i++]) {
      const end = ends[i];
      let most = -Infinity;
      for (let e = start; e < end; e++) {
        shares[e] = logs[a[e]] + logs[b[e]] + logParameters[p[e]];
        if (shares[e] > most) most = shares[e];
      }
      let total = 0;
      for (let e = start; e < end; e++) {
        shares[e] = shares[e] === most ? 1 : Math.exp(shares[e] - most);
        total += shares[e];
      }
      for (let e = start; e < end; e++) shares[e] /= total;
      logs[firstSum + i] = most + Math.log(total);
    }
    return logs.at(-1);
  }

  // A slot's flow is the probability, given the evidence, that a draw passes through it.
  downward() {
    const { a, b, ends, flows, shares, firstSum } = this;
    flows.fill(0);
    flows[flows.length - 1] = 1;
    for (let i = ends.length - 1; i >= 0; i--) {
      const flow = flows[firstSum + i];
      if (flow === 0) continue;
      for (let e = i ? ends[i - 1] : 0; e < ends[i]; e++) {
        flows[a[e]] += flow * shares[e];
        flows[b[e]] += flow * shares[e];
      }
    }
  }
}
