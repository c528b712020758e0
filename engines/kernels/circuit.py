"""Evaluates an arithmetic circuit, on as many rows at once as its numbers have lanes.

The way up gives the probability of the evidence. The way down gives its gradient by every slot,
and with that all marginals and expected counts. Backtracking gives MPE states and draws.
"""

import cython
from cython import bint, double, pointer
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.pgmio.engines.kernels.batch import (
    COUNTS,
    EVIDENCE,
    IMPUTATION,
    MAP,
    MARGINALS,
    SAMPLE,
    Batch,
    Buffer,
    has_likelihood,
    is_unanswered,
    read_column,
    weight_of,
)
from cython.cimports.pgmio.engines.kernels.common import (
    Extended,
    ExtendedLanes,
    Floats,
    Index,
    Ints32,
    Number,
    OutFloats,
    Plain,
    PlainLanes,
    Status,
    checkpoint,
    uniform,
)


@cython.final
@cython.cclass
class Evaluator:
    """The memory that one thread needs to answer rows. The arrays are those of `Circuit`."""

    indicators: cython.const[int32_t][:, ::1]
    lookups: cython.const[int32_t][:, ::1]
    keys: cython.const[int32_t][:, ::1]
    cells: Ints32
    ends: Ints32
    entries: cython.const[int32_t][:, ::1]
    first_cell: Index
    first_sum: Index
    slots: Index
    inputs: Ints32  # the variables whose cells the circuit reads
    first_readers: Ints32  # for each variable, the first sum that uses one of its indicators

    parameter_array: object
    parameters: Floats  # a view of it
    numbers: Buffer
    rows: vector[Index]  # the row in each lane
    codes: vector[int32_t]  # variables x lanes
    stack: vector[int32_t]

    def __init__(self, circuit, inputs, first_readers):
        self.indicators, self.lookups, self.keys, self.cells, self.ends, self.entries, _ = circuit
        self.inputs, self.first_readers = inputs, first_readers
        self.first_cell = 1 + self.indicators.shape[0]
        self.first_sum, self.slots = circuit.first_sum, circuit.slots
        self.numbers = Buffer()

    def held_bytes(self) -> int:
        return self.numbers.size

    def run(
        self,
        batch: Batch,
        first: Index,
        end: Index,
        extended: bint,
        parameters,
        counts,
        lanes: Index,
    ) -> int:
        """See `Backend.run`. `lanes` is 1 or 16."""
        totals: OutFloats = counts
        out: cython.p_double = cython.NULL
        if counts is not None:
            out = cython.address(totals[0])
        if parameters is not self.parameter_array:
            self.parameters = self.parameter_array = parameters
        self.codes.assign(batch.cards.shape[0] * lanes, 0)
        copies = 1 if batch.task in (EVIDENCE, MAP, IMPUTATION, SAMPLE) else 2
        with cython.nogil:
            item_size = cython.sizeof(Extended) if extended else cython.sizeof(Plain)
            values = self.numbers.reserve(copies * self.slots * lanes * item_size)
            if lanes == 1 and extended:
                left = answer(self, batch, first, end, cython.cast(pointer[Extended], values), out)
            elif lanes == 1:
                left = answer(self, batch, first, end, cython.cast(pointer[Plain], values), out)
            elif extended:
                wide = cython.cast(pointer[ExtendedLanes], values)
                left = answer(self, batch, first, end, wide, out)
            else:
                left = answer(
                    self, batch, first, end, cython.cast(pointer[PlainLanes], values), out
                )
        return left


def first_readers(circuit, variables: Index) -> list:
    """For each variable, the first sum that uses one of its indicators."""
    indicators: cython.const[int32_t][:, ::1] = circuit.indicators
    entries: cython.const[int32_t][:, ::1] = circuit.entries
    ends: Ints32 = circuit.ends
    readers = cython.declare(vector[int32_t])
    readers.assign(variables, ends.shape[0] - 1)
    for i in range(ends.shape[0] - 1, -1, -1):
        for e in range(ends[i - 1] if i else 0, ends[i]):
            for side in range(2):
                if 0 < entries[e, side] <= indicators.shape[0]:
                    readers[indicators[entries[e, side] - 1, 0]] = i
    return readers


@cython.cfunc
@cython.nogil
def answer(
    c: Evaluator,
    batch: Batch,
    first: Index,
    end: Index,
    values: pointer[Number],
    counts: cython.p_double,
) -> Index:
    """Returns how many rows underflowed."""
    root = values + c.slots - 1
    underflowed: Index = 0
    is_first: bint = True
    while first < end:
        c.rows.clear()
        while first < end and cython.cast(Index, c.rows.size()) < values.lanes():
            if is_unanswered(batch, first):
                c.rows.push_back(first)
            first += 1
        if c.rows.empty():
            break
        if read_rows(c, batch, values.lanes()) or is_first:  # else the last rows' values serve
            set_inputs(c, batch, values)
            upward(c, values, batch.task in (MAP, IMPUTATION))
        is_first = False
        shares: Number = values[0]  # the weight of each row that has an answer
        shares.fill(0)
        for lane in range(cython.cast(Index, c.rows.size())):
            if not root.is_exact(lane):
                underflowed += 1
                continue
            row = c.rows[lane]
            batch.row_log_p[row] = root.log(lane)
            if batch.row_log_p[row] > -INFINITY:
                shares.put(lane, weight_of(batch, row))
                if batch.task in (MAP, IMPUTATION, SAMPLE):
                    backtrack(c, batch, lane, values)
        if batch.task not in (EVIDENCE, MAP, IMPUTATION, SAMPLE):
            gradients = values + c.slots
            gradients[c.slots - 1] = root.inverse() * shares
            downward(c, batch, values, gradients, counts)
            if batch.task == COUNTS:
                count_lookups(c, values, gradients, counts)
            else:
                write_posteriors(c, batch, values, gradients)
        checkpoint(50 * c.inputs.shape[0])
    return underflowed


@cython.cfunc
@cython.inline
@cython.nogil
def read_rows(c: Evaluator, batch: Batch, lanes: Index) -> bint:
    """Spare lanes repeat the last row. Returns whether any code differs from the one before."""
    last: Index = c.rows.size() - 1
    rows = cython.declare(Index[16])
    for lane in range(lanes):
        rows[lane] = c.rows[min(lane, last)]
    changed: int32_t = 0
    for i in range(c.inputs.shape[0]):
        v = c.inputs[i]
        found = cython.declare(int32_t[16])
        read_column(batch, v, rows, lanes, found)
        codes = c.codes.data() + v * lanes
        for lane in range(lanes):
            changed |= found[lane] ^ codes[lane]
            codes[lane] = found[lane]
    return changed != 0


@cython.cfunc
@cython.nogil
def set_inputs(c: Evaluator, batch: Batch, values: pointer[Number]) -> Status:
    lanes = values.lanes()
    values[0].fill(1)
    for i in range(c.indicators.shape[0]):
        v, state = c.indicators[i, 0], c.indicators[i, 1]
        codes = c.codes.data() + v * lanes
        weight: double = (
            batch.likelihoods[batch.likelihood_at[v] + state] if has_likelihood(batch, v) else 1
        )
        for lane in range(lanes):
            allowed: int32_t = (codes[lane] < 0) | (codes[lane] == state)
            values[1 + i].put(lane, weight * allowed)
    slices = cython.declare(int32_t[16])
    for g in range(c.lookups.shape[0]):
        find_slices(c, g, lanes, slices)
        for cell in range(c.lookups[g - 1, 1] if g else 0, c.lookups[g, 1]):
            p = cython.address(c.parameters[c.cells[cell]])
            for lane in range(lanes):
                values[c.first_cell + cell].put(lane, p[slices[lane]])


@cython.cfunc
@cython.inline
@cython.nogil
def find_slices(c: Evaluator, lookup: Index, lanes: Index, slices: pointer[int32_t]) -> Status:
    """Where each lane's slice of the look-up's table begins."""
    for lane in range(lanes):
        slices[lane] = 0
    for k in range(c.lookups[lookup - 1, 0] if lookup else 0, c.lookups[lookup, 0]):
        codes, stride = c.codes.data() + c.keys[k, 0] * lanes, c.keys[k, 1]
        for lane in range(lanes):
            slices[lane] += codes[lane] * stride


@cython.cfunc
@cython.nogil
def upward(c: Evaluator, values: pointer[Number], maximise: bint) -> Status:
    p, ends = cython.address(c.parameters[0]), cython.address(c.ends[0])
    entries = entry = cython.address(c.entries[0, 0])
    sums = values + c.first_sum
    for first in range(0, c.ends.shape[0], 65536):
        start = entry
        for i in range(first, min(first + 65536, c.ends.shape[0])):
            end = entries + 3 * cython.cast(Index, ends[i])
            total: Number = values[entry[0]] * p[entry[2]] * values[entry[1]]
            entry += 3
            while entry < end:
                term: Number = values[entry[0]] * p[entry[2]] * values[entry[1]]
                total = total.larger(term) if maximise else total + term
                entry += 3
            sums[i] = total
        checkpoint(2 * (entry - start))


@cython.cfunc
@cython.nogil
def downward(
    c: Evaluator,
    batch: Batch,
    values: pointer[Number],
    gradients: pointer[Number],
    counts: cython.p_double,
) -> Status:
    """Pass the root's gradient down as far as the answer needs, adding to `counts` if given."""
    lowest: Index = 0 if batch.task in (MARGINALS, COUNTS) else c.first_readers[batch.asked[0]]
    for slot in range(c.first_sum if counts else c.first_cell):
        gradients[slot].fill(0)
    for slot in range(c.first_sum + lowest, c.slots - 1):
        gradients[slot].fill(0)
    p, ends = cython.address(c.parameters[0]), cython.address(c.ends[0])
    entries = cython.address(c.entries[0, 0])
    needed = c.first_sum + lowest if lowest else c.first_cell  # and the indicators
    for i in range(c.ends.shape[0] - 1, lowest - 1, -1):
        gradient: Number = gradients[c.first_sum + i]
        for e in range(ends[i - 1] if i else 0, ends[i]):
            entry = entries + 3 * cython.cast(Index, e)
            a, b, parameter = entry[0], entry[1], entry[2]
            weighted: Number = gradient * p[parameter]
            towards_a: Number = weighted * values[b]
            if a >= needed or 0 < a < c.first_cell:
                gradients[a] = gradients[a] + towards_a
            if b >= needed or 0 < b < c.first_cell:
                gradients[b] = gradients[b] + weighted * values[a]
            if counts and parameter:
                counts[parameter] += (towards_a * values[a]).sum()
        if i % 65536 == 65535:
            checkpoint(10 * (ends[i] - ends[i - 65535]))
    checkpoint(10 * min(c.entries.shape[0], 65536))


@cython.cfunc
@cython.nogil
def count_lookups(
    c: Evaluator, values: pointer[Number], gradients: pointer[Number], counts: cython.p_double
) -> Status:
    slices = cython.declare(int32_t[16])
    for g in range(c.lookups.shape[0]):
        find_slices(c, g, values.lanes(), slices)
        for cell in range(c.lookups[g - 1, 1] if g else 0, c.lookups[g, 1]):
            uses: Number = values[c.first_cell + cell] * gradients[c.first_cell + cell]
            for lane in range(values.lanes()):
                counts[c.cells[cell] + slices[lane]] += uses.get(lane)


@cython.cfunc
@cython.nogil
def write_posteriors(
    c: Evaluator, batch: Batch, values: pointer[Number], gradients: pointer[Number]
) -> Status:
    """A state's posterior is its indicator times that slot's gradient."""
    lanes: Index = c.rows.size()
    for i in range(c.indicators.shape[0]):
        v, column = c.indicators[i, 0], cython.cast(Index, c.indicators[i, 1])
        if batch.task == MARGINALS:
            column += batch.state_at[v]
        elif v != batch.asked[0]:
            continue
        posterior: Number = values[1 + i] * gradients[1 + i]
        for lane in range(lanes):
            batch.posteriors_view[c.rows[lane], column] = posterior.get(lane)
    for row in c.rows:
        if batch.row_log_p[row] > -INFINITY:
            batch.normalise(row)


@cython.cfunc
@cython.nogil
def backtrack(c: Evaluator, batch: Batch, lane: Index, values: pointer[Number]) -> Status:
    """Walk down from the root, and write the states of the indicators that are reached."""
    row = c.rows[lane]
    for v in range(batch.cards.shape[0]):
        if batch.cards[v] == 1:
            batch.states_view[v, row] = 0
    c.stack.assign(1, c.slots - 1)
    while not c.stack.empty():
        slot = c.stack.back()
        c.stack.pop_back()
        if 0 < slot < c.first_cell:
            batch.states_view[c.indicators[slot - 1, 0], row] = c.indicators[slot - 1, 1]
        elif slot >= c.first_sum:
            draw = INFINITY
            if batch.task == SAMPLE:
                draw = uniform(batch.seed, batch.first_row + row, slot)
            chosen = choose_entry(c, slot - c.first_sum, lane, draw, values)
            c.stack.push_back(c.entries[chosen, 0])
            c.stack.push_back(c.entries[chosen, 1])


@cython.cfunc
@cython.inline
@cython.nogil
def choose_entry(
    c: Evaluator, i: Index, lane: Index, draw: double, values: pointer[Number]
) -> Index:
    """Of sum i: by `draw`, or if that is infinite the first of the best."""
    chosen: Index = c.ends[i - 1] if i else 0
    if c.ends[i] - chosen == 1:
        return chosen
    scale: Extended = values[c.first_sum + i].at(lane).inverse()
    best = 0.0
    for e in range(chosen, c.ends[i]):
        term: Extended = values[c.entries[e, 0]].at(lane) * c.parameters[c.entries[e, 2]]
        share: double = (term * values[c.entries[e, 1]].at(lane) * scale).get(0)
        if share > best:  # for a draw `best` stays 0, so rounding cannot pick what is impossible
            chosen, best = e, share if draw == INFINITY else 0
        draw -= share
        if draw < 0:
            break
    return chosen
