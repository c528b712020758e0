from libcpp.vector cimport vector

from pgmio.engines.kernels.common cimport Index, Status, Word

# What eliminating one vertex makes.
cdef struct Clique:
    Index vertex
    Index degree  # its later neighbours
    Index parent  # the first of them, or NONE
    double cells

cdef class TreeBound:
    cdef public double price  # of a cell, in units of the score
    cdef public double budget
    cdef readonly double size  # the cells of the maximal cliques

    # Vertices are numbered by their places in the order.
    cdef vector[Index] ranks, cards
    cdef Index words
    cdef vector[Word] later  # each vertex's later neighbours, as a bitset
    cdef vector[Clique] cliques

    cdef vector[Word] carried
    cdef vector[Clique] replaced
    cdef vector[char] inside

    cdef Status fit(self, vector[vector[Index]]& parents) except -1 nogil
    cdef bint admit(
        self, Index child, vector[Index]& parents, Index added, double gain, bint commit
    ) except -1 nogil
