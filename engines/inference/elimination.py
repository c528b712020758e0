"""Elimination orders: three greedy heuristics, restarted with noise while that can pay.

Everything here works on the graph alone, so a size is known before any table is allocated.
"""

from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Ints
from pgmio.core.jit import portable

# The cost of a vertex: its new edges, each weighted by its ends' states; its new edges; its cells.
_WEIGHTED_FILL, _FILL, _CELLS = range(3)
_MOST_ATTEMPTS = 600
_MOST_VISITS = 4e8


class Graph(NamedTuple):
    """An undirected graph. The neighbours of v are `neighbours[start[v]:start[v + 1]]`."""

    cards: Ints
    start: Ints
    neighbours: Ints


class Triangulation(NamedTuple):
    """cells: the total over the maximal cliques; largest: the cells of the largest one.
    width: the most variables in a clique; new_edges: the fill; visits: the work that it took.
    """

    order: Ints
    cells: float
    largest: float
    width: int
    new_edges: int
    visits: int


@portable
def moral_graph(cards: Ints, start: Ints, members: Ints) -> Graph:
    """The graph in which each family, `members[start[f]:start[f + 1]]`, is a clique."""
    n = len(cards)
    ends = np.zeros(n + 1, np.int64)
    for f in range(len(start) - 1):
        for i in range(start[f], start[f + 1]):
            ends[members[i] + 1] += start[f + 1] - start[f]
    for v in range(n):
        ends[v + 1] += ends[v]
    pool = np.empty(ends[n], np.int64)
    for f in range(len(start) - 1):
        for i in range(start[f], start[f + 1]):
            for j in range(start[f], start[f + 1]):
                pool[ends[members[i]]] = members[j]
                ends[members[i]] += 1
    first, seen = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    read = used = 0
    for v in range(n):
        seen[v] = v + 1
        for i in range(read, ends[v]):
            if seen[pool[i]] != v + 1:
                seen[pool[i]] = v + 1
                pool[used] = pool[i]
                used += 1
        read, first[v + 1] = ends[v], used
    return Graph(cards, first, pool)


@portable
def triangulate(graph: Graph, stages: Ints, effort: float) -> Triangulation:
    """The best order found, in which no vertex comes before one of a lower stage.

    Stages are from 0 up to the number of vertices plus 3. Distinct stages fix the order entirely.
    The search goes on until it has visited `effort` neighbours for each cell of the best tree.
    """
    n = len(stages)
    first, order = np.zeros(n + 5, np.int64), np.empty(n, np.int64)
    for v in range(n):
        first[stages[v] + 1] += 1
    free = False
    for stage in range(n + 4):
        free = free or first[stage + 1] > 1
        first[stage + 1] += first[stage]
    for v in range(n):
        order[first[stages[v]]] = v
        first[stages[v]] += 1
    best, visits = Triangulation(order, np.inf, np.inf, 0, 0, 0), 0
    for attempt in range(_MOST_ATTEMPTS):
        found = eliminate(graph, stages, order, attempt, best.cells)
        visits += found.visits
        if attempt == 0 or found.cells < best.cells:
            best = found
        if (
            not free
            or best.new_edges == 0
            or visits > min(effort * min(best.cells, 1e15), _MOST_VISITS)
        ):
            break
    return Triangulation(best.order, best.cells, best.largest, best.width, best.new_edges, visits)


@portable
def eliminate(
    graph: Graph, stages: Ints, by_stage: Ints, attempt: int, bound: float
) -> Triangulation:
    """One greedy pass. Attempts take the heuristics in turn, with noise from the second round on.

    A vertex that needs no new edge goes first. Once the cliques cannot total less than `bound`,
    the pass gives up with infinite cells. It is one function because a call that passes arrays
    costs more than most of these steps, and a plan is made for every single question.
    """
    cards, n, used = graph.cards, len(stages), graph.start[-1]
    heuristic, noise = attempt % 3, attempt * 7919 + 1
    state = np.zeros((8, n), np.int64)
    order, position, begin, degree = state[0], state[1], state[2], state[3]
    room, mark, queue, queued = state[4], state[5], state[6], state[7]
    cost, pool = np.empty(n, np.float64), np.empty(4 * used + 16, np.int64)
    for i in range(used):
        pool[i] = graph.neighbours[i]
    for v in range(n):
        order[v], position[by_stage[v]], begin[v] = by_stage[v], v, graph.start[v]
        degree[v] = room[v] = graph.start[v + 1] - graph.start[v]
    stamp = head = waiting = end = new_edges = width = 0
    visits, running = used + 40 * n, 0.0

    for done in range(n):
        if done == end:  # the next stage begins: order[done:end] are the vertices to choose from
            while end < n and stages[order[end]] == stages[order[done]]:
                queue[end - done], queued[order[end]] = order[end], 1
                end += 1
            head, waiting = 0, end - done
        v = order[done] if end - done == 1 else -1
        while v < 0 and waiting > 0:  # price the vertices whose surroundings have changed
            u = queue[head]
            head, waiting, queued[u] = head + 1 if head + 1 < n else 0, waiting - 1, 0
            stamp += 1
            around, cells, fill = 0, float(cards[u]), 0
            for i in range(begin[u], begin[u] + degree[u]):
                mark[pool[i]] = stamp
                around += 1 if heuristic == _FILL else cards[pool[i]]
                cells = min(cells * cards[pool[i]], 1e290)
            for i in range(begin[u], begin[u] + degree[u] if degree[u] > 1 else 0):
                a = pool[i]
                own = joined = 1 if heuristic == _FILL else cards[a]
                for j in range(begin[a], begin[a] + degree[a]):
                    b = pool[j]
                    joined += (mark[b] == stamp) * (1 if heuristic == _FILL else cards[b])
                fill += own * (around - joined)
                visits += degree[a] + 8
                if fill > 0 and heuristic == _CELLS:
                    break
            noise = (noise * 1103515245 + 12345) % 2147483648
            cost[u] = cells if heuristic == _CELLS else fill
            cost[u] *= 1.0 if attempt < 3 else 1.0 + noise / 2147483648
            if fill == 0:
                v = u
        if v < 0:
            v, visits = order[done], visits + end - done
            for i in range(done + 1, end):
                if cost[order[i]] < cost[v]:
                    v = order[i]
        order[position[v]], position[order[done]] = order[done], position[v]
        order[done], position[v] = v, done

        cells, needed = float(cards[v]), used
        for i in range(begin[v], begin[v] + degree[v]):
            cells = min(cells * cards[pool[i]], 1e290)
            needed += 2 * (degree[pool[i]] + degree[v])
        cost[v], width, running = cells, max(width, degree[v] + 1), running + cells
        # The cliques inside a maximal one have at most as many cells as it, all together.
        if cells >= bound or running >= 2 * bound:
            return Triangulation(order, np.inf, np.inf, width, new_edges, visits)
        if needed > len(pool):
            larger = np.empty(2 * needed, np.int64)
            for i in range(used):
                larger[i] = pool[i]
            pool = larger

        for i in range(begin[v], begin[v] + degree[v]):  # join v's neighbours, and take v out
            a = pool[i]
            stamp += 1
            at, mark[a] = begin[a], stamp
            for j in range(begin[a], begin[a] + degree[a]):
                mark[pool[j]] = stamp
                if pool[j] == v:
                    at = j
            degree[a] -= 1
            pool[at], mark[v] = pool[begin[a] + degree[a]], 0
            visits += degree[a] + degree[v] + 8
            for j in range(begin[v], begin[v] + degree[v]):
                b = pool[j]
                if mark[b] == stamp:
                    continue
                if degree[a] == room[a]:
                    for k in range(degree[a]):
                        pool[used + k] = pool[begin[a] + k]
                    begin[a], room[a] = used, 2 * degree[a] + degree[v]
                    used += room[a]
                pool[begin[a] + degree[a]] = b
                degree[a] += 1
                if a < b:  # whoever is beside both ends now needs one new edge fewer
                    new_edges, visits = new_edges + 1, visits + degree[b]
                    for k in range(begin[b], begin[b] + degree[b]):
                        c = pool[k]
                        if mark[c] == stamp and done < position[c] < end and not queued[c]:
                            queue[(head + waiting) % n], queued[c], waiting = c, 1, waiting + 1
            if position[a] < end and not queued[a]:
                queue[(head + waiting) % n], queued[a], waiting = a, 1, waiting + 1

    total = largest = 0.0
    for done in range(n):  # a clique is inside another if a child's is exactly one vertex larger
        v, parent = order[done], -1
        for i in range(begin[v], begin[v] + degree[v]):
            if parent < 0 or position[pool[i]] < position[parent]:
                parent = pool[i]
        if parent >= 0 and degree[v] == degree[parent] + 1:
            mark[parent] = -1
        if mark[v] != -1:
            total, largest = total + cost[v], max(largest, cost[v])
    return Triangulation(order, total, largest, width, new_edges, visits)
