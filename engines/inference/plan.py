"""The plan for a question to a network: which products to form, in which order.

A plan holds only the tables that the question needs, sliced at the observed states. Each of its
steps multiplies two factors, and sums out every variable that no other factor mentions. It is made
from sizes alone. `dense` runs it as it is, and `compile_network` expands it into a circuit.
"""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Ints
from pgmio.core.jit import portable
from pgmio.engines.inference.elimination import moral_graph, triangulate
from pgmio.engines.inference.network import Families

# A variable's role. An UNASKED one is in the plan only as an unobserved ancestor of another, so
# an observed one that is UNASKED has been set from outside: its own table is left out.
UNASKED, SUMMED, MAXIMISED, KEPT = range(4)

# The columns of a step. LEFT and RIGHT are earlier steps, and RIGHT is NONE if there is one factor.
# A leaf, whose LEFT is NONE, slices the table of variable RIGHT and multiplies it by that
# variable's likelihoods, so its LEFT_AT and RIGHT_AT point into the parameters and the likelihoods.
LEFT, RIGHT, FIRST_AXIS, END_AXIS, ROLE, SIZE, AT, LEFT_AT, RIGHT_AT = range(9)
NONE = -1

# The columns of an axis. A step eliminates the axes whose STRIDE is 0.
VARIABLE, CARD, STRIDE, LEFT_STRIDE, RIGHT_STRIDE = range(5)

NO_RANKS = np.empty(0, np.int64)

_MOST_CELLS = 1e15
_CANDIDATES = 8  # how many of a bucket's factors are considered for the next product


class Plan(NamedTuple):
    """Leaves come first, and the last step is the answer, over the KEPT variables.

    size: the numbers that all the steps store, after a first place that holds the constant 1.
    cells: the multiplications. largest: the cells of the largest clique.
    visits: the work that finding the order took. A plan too large to number has no steps.
    """

    steps: Ints
    axes: Ints
    size: float
    cells: float
    largest: float
    visits: int


@portable
def make_plan(families: Families, codes: Ints, roles: Ints, ranks: Ints, effort: float) -> Plan:
    """codes: each variable's observed state, or -1. At least one variable must have a role.

    ranks: if not empty, an elimination order of the whole network to follow within each role.
    """
    cards, start, members = families.cards, families.start, families.members
    n = len(cards)
    state = np.zeros((5, n + 4), np.int64)
    tables, wanted, local, free, stages = state[0], state[1], state[2], state[3], state[4]
    count = 0
    for v in range(n):
        if roles[v] != UNASKED:
            tables[count], wanted[v], count = v, 1, count + 1
    done = unknown = entries = 0
    while done < count:
        v, done = tables[done], done + 1
        local[v], entries = -1, entries + start[v + 1] - start[v]
        if codes[v] < 0 and cards[v] > 1:
            local[v], free[unknown], unknown = unknown, v, unknown + 1
        for i in range(start[v], start[v + 1] - 1):
            u = members[i]
            if not wanted[u] and codes[u] < 0 and cards[u] > 1:
                tables[count], wanted[u], count = u, 1, count + 1

    scope_at, scopes = np.zeros(count + 1, np.int64), np.empty(entries, np.int64)
    for f in range(count):
        used = scope_at[f]
        for i in range(start[tables[f]], start[tables[f] + 1]):
            if codes[members[i]] < 0 and cards[members[i]] > 1:
                scopes[used], used = local[members[i]], used + 1
        scope_at[f + 1] = used
    free_cards = np.empty(unknown, np.int64)
    for i in range(unknown):
        free_cards[i], stages[i] = cards[free[i]], max(roles[free[i]], SUMMED)
    if len(ranks):
        by_rank, stage = np.zeros(3 * n, np.int64), 0
        for i in range(unknown):
            by_rank[(stages[i] - SUMMED) * n + ranks[free[i]]] = i + 1
        for i in range(3 * n):
            if by_rank[i]:
                stages[by_rank[i] - 1], stage = stage, stage + 1
    tree = triangulate(moral_graph(free_cards, scope_at, scopes), stages[:unknown], effort)

    feasible = tree.cells <= _MOST_CELLS
    most_steps = 2 * count + unknown if feasible else 0
    steps = np.empty((most_steps, RIGHT_AT + 1), np.int64)
    axes = np.empty((most_steps * tree.width, RIGHT_STRIDE + 1), np.int64)
    if not feasible:
        return Plan(steps, axes, tree.cells, tree.cells, tree.largest, tree.visits)
    for i in range(unknown):  # from here on `local` is the position in the elimination order
        stages[i] = free[tree.order[i]]
        local[stages[i]] = i
    _leaves(families, codes, tables[:count], local, steps, axes)
    made, cells = _products(roles, stages[:unknown], local, count, steps, axes)
    size = float(steps[made - 1, AT] + steps[made - 1, SIZE])
    return Plan(steps[:made], axes, size, cells, tree.largest, tree.visits)


@portable
def _leaves(
    families: Families, codes: Ints, tables: Ints, rank: Ints, steps: Ints, axes: Ints
) -> None:
    """A step for each table. Every step's axes are in elimination order, the last one fastest."""
    cards, start, members = families.cards, families.start, families.members
    end, at = 0, 1
    for f in range(len(tables)):
        v, first, stride = tables[f], end, 1
        table_at = families.table_at[v]
        for i in range(start[v + 1] - 1, start[v] - 1, -1):
            u = members[i]
            if codes[u] >= 0 or cards[u] == 1:
                table_at += max(codes[u], 0) * stride
            else:
                j, end = end, end + 1
                while j > first and rank[axes[j - 1, VARIABLE]] > rank[u]:
                    axes[j, VARIABLE] = axes[j - 1, VARIABLE]
                    axes[j, LEFT_STRIDE] = axes[j - 1, LEFT_STRIDE]
                    j -= 1
                axes[j, VARIABLE], axes[j, LEFT_STRIDE] = u, stride
            stride *= cards[u]
        size = 1
        for j in range(end - 1, first - 1, -1):
            u = axes[j, VARIABLE]
            axes[j, CARD], axes[j, STRIDE], axes[j, RIGHT_STRIDE] = cards[u], size, u == v
            size *= cards[u]
        step = steps[f]
        step[LEFT], step[RIGHT], step[FIRST_AXIS], step[END_AXIS] = NONE, v, first, end
        step[ROLE], step[SIZE], step[AT], step[LEFT_AT] = SUMMED, size, at, table_at
        step[RIGHT_AT] = families.state_at[v] + max(codes[v], 0)
        at += size


@portable
def _products(
    roles: Ints, order: Ints, rank: Ints, leaves: int, steps: Ints, axes: Ints
) -> tuple[int, float]:
    """Bucket elimination in pairs. Returns the number of steps, and their cells.

    A factor waits in the bucket of its first variable. The last bucket takes what is left.
    """
    n = len(order)
    state = np.zeros((5, max(len(steps), n + 1)), np.int64)
    uses, head, following, bucket, seen = state[0], state[1], state[2], state[3], state[4]
    for j in range(steps[leaves - 1, END_AXIS]):
        uses[rank[axes[j, VARIABLE]]] += 1
    made, filed, cells, stamp = leaves, 0, float(steps[leaves - 1, AT] + steps[leaves - 1, SIZE]), 0
    for i in range(n + 1):
        for s in range(filed, made):  # `head` and `following` hold a step's number plus 1
            home = n
            for j in range(steps[s, END_AXIS] - 1, steps[s, FIRST_AXIS] - 1, -1):
                if axes[j, STRIDE] and roles[axes[j, VARIABLE]] != KEPT:
                    home = rank[axes[j, VARIABLE]]
            following[s], head[home] = head[home], s + 1
        filed, count, link = made, 0, head[i]
        while link:
            bucket[count], count, link = link - 1, count + 1, following[link - 1]
        role = KEPT if i == n else max(roles[order[i]], SUMMED)

        while count > 1 or (count == 1 and i < n and uses[i]):
            # The smallest factor goes with the partner that makes the smallest product.
            pick = count - 1
            for k in range(max(count - _CANDIDATES, 0), count - 1):
                if steps[bucket[k], SIZE] < steps[bucket[pick], SIZE]:
                    pick = k
            left, right = bucket[pick], NONE
            count, bucket[pick] = count - 1, bucket[count - 1]
            if count > 1:
                stamp += 1
                for j in range(steps[left, FIRST_AXIS], steps[left, END_AXIS]):
                    seen[rank[axes[j, VARIABLE]]] = stamp
                least = np.inf
                for k in range(count - 1, max(count - _CANDIDATES, 0) - 1, -1):
                    growth = 1.0
                    for j in range(steps[bucket[k], FIRST_AXIS], steps[bucket[k], END_AXIS]):
                        if axes[j, STRIDE] and seen[rank[axes[j, VARIABLE]]] != stamp:
                            growth *= axes[j, CARD]
                    if growth < least:
                        least, pick = growth, k
            if count:
                pick = pick if count > 1 else 0
                right = bucket[pick]
                count, bucket[pick] = count - 1, bucket[count - 1]

            first = end = steps[made - 1, END_AXIS]
            a, a_end = steps[left, FIRST_AXIS], steps[left, END_AXIS]
            b, b_end = (
                (0, 0) if right == NONE else (steps[right, FIRST_AXIS], steps[right, END_AXIS])
            )
            while a < a_end or b < b_end:  # merge the two factors' axes
                rank_a = rank[axes[a, VARIABLE]] if a < a_end else n
                rank_b = rank[axes[b, VARIABLE]] if b < b_end else n
                source = a if rank_a <= rank_b else b
                left_stride = axes[a, STRIDE] if rank_a <= rank_b else 0
                right_stride = axes[b, STRIDE] if rank_b <= rank_a else 0
                a, b = a + (rank_a <= rank_b), b + (rank_b <= rank_a)
                if left_stride or right_stride:
                    axes[end, VARIABLE], axes[end, CARD] = (
                        axes[source, VARIABLE],
                        axes[source, CARD],
                    )
                    axes[end, LEFT_STRIDE], axes[end, RIGHT_STRIDE] = left_stride, right_stride
                    end += 1
            size, product = 1, 1.0
            for j in range(end - 1, first - 1, -1):
                v = axes[j, VARIABLE]
                uses[rank[v]] -= int(axes[j, LEFT_STRIDE] > 0) + int(axes[j, RIGHT_STRIDE] > 0)
                product, axes[j, STRIDE] = product * axes[j, CARD], 0
                if uses[rank[v]] or role == KEPT or max(roles[v], SUMMED) != role:
                    uses[rank[v]] += 1
                    axes[j, STRIDE], size = size, size * axes[j, CARD]
            steps[made, LEFT], steps[made, RIGHT], steps[made, ROLE] = left, right, role
            steps[made, FIRST_AXIS], steps[made, END_AXIS], steps[made, SIZE] = first, end, size
            steps[made, AT] = steps[made - 1, AT] + steps[made - 1, SIZE]
            steps[made, LEFT_AT] = steps[left, AT]
            steps[made, RIGHT_AT] = 0 if right == NONE else steps[right, AT]
            bucket[count], count, filed = made, count + 1, made
            made, cells = made + 1, cells + product
    return made, cells
