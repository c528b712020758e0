# cython: boundscheck=False, wraparound=False, initializedcheck=False

from libc.math cimport isnan
from libc.stdint cimport int16_t, int32_t
from libcpp.vector cimport vector

from pgmio.engines.kernels.common cimport NONE, Floats, Index, Ints, Status, Word

# See `Query` in inference/query.py.
cdef enum Task:
    EVIDENCE, JOINT, PREDICTION, MARGINALS, COUNTS, MAP, IMPUTATION, SAMPLE

# In which of a batch's rows a variable is observed.
cdef enum:
    NEVER, SOMETIMES, ALWAYS

cdef class Variables:
    cdef Ints cards

cdef class Batch:
    cdef readonly object query, posteriors, states
    cdef readonly Index rows
    cdef readonly Index approximated
    cdef readonly double spent

    cdef Task task
    cdef Ints cards  # of the model's own variables, which are those that rows can observe
    cdef vector[Index] asked, intervened
    cdef Word seed, first_row
    cdef vector[Index] likelihood_at  # for each variable, or empty if none has a likelihood
    cdef vector[double] likelihoods
    cdef vector[Index] state_at  # where each variable's marginal begins in a row of posteriors

    cdef bint narrow
    cdef const int16_t[:, :] codes16
    cdef const int32_t[:, :] codes32
    cdef Index ignored  # the variable whose column does not count
    cdef bint weighted
    cdef Floats weights

    cdef vector[double] row_log_p
    cdef double[:, ::1] posteriors_view
    cdef int32_t[:, ::1] states_view

    cdef Status normalise(self, Index row) except -1 nogil

cdef class Buffer:
    cdef object array
    cdef char* data
    cdef readonly Index size

    cdef void* reserve(self, Index size) except NULL nogil


cdef inline Index observed_state(Batch batch, Index v, Index row) noexcept nogil:
    if v == batch.ignored:
        return NONE
    return batch.codes16[v, row] if batch.narrow else batch.codes32[v, row]


# The same for several rows, with the tests outside the loop.
cdef inline void read_column(
    Batch batch, Index v, Index* rows, Index count, int32_t* states
) noexcept nogil:
    cdef Index i
    if v == batch.ignored:
        for i in range(count):
            states[i] = NONE
    elif batch.narrow:
        for i in range(count):
            states[i] = batch.codes16[v, rows[i]]
    else:
        for i in range(count):
            states[i] = batch.codes32[v, rows[i]]


cdef inline double weight_of(Batch batch, Index row) noexcept nogil:
    return batch.weights[row] if batch.weighted else 1.0


cdef inline bint has_likelihood(Batch batch, Index v) noexcept nogil:
    return v < <Index>batch.likelihood_at.size() and batch.likelihood_at[v] != NONE


cdef inline bint is_unanswered(Batch batch, Index row) noexcept nogil:
    return isnan(batch.row_log_p[row])
