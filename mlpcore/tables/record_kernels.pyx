# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Read records into rows of values, or give None if any cell needs its column's other cells, or a note.

Numbers are taken here. What any other cell means is asked of its column's rule in records.py, and remembered.
"""

from libc.math cimport NAN

import numpy

cdef object empty = numpy.empty, ndarray = numpy.ndarray
cdef enum:
    MOST_REMEMBERED = 4096  # cells of one column
    LONGEST_REMEMBERED = 100  # characters


cdef class ColumnReader:
    """`rule` is a records.CellRule."""
    cdef object rule, name
    cdef dict remembered
    cdef bint takes_numbers, has_codes
    cdef double low, high, other
    cdef frozenset codes

    def __init__(self, rule):
        self.rule, self.name, self.remembered = rule, rule.name, {}
        self.takes_numbers, self.low, self.high, self.other = rule.takes_numbers, rule.low, rule.high, rule.other
        self.codes, self.has_codes = rule.missing_codes, len(rule.missing_codes) > 0

    cdef inline bint read_number(self, double number, double* value) except -1:
        value[0] = NAN if self.has_codes and number in self.codes else number
        return not (value[0] < self.low or value[0] > self.high)

    cdef bint read(self, cell, double* value) except -1:
        if cell is None:
            value[0] = NAN
            return True
        kind = type(cell)
        if self.takes_numbers and (isinstance(cell, float) or (kind is int and -9e15 < cell < 9e15)):
            return self.read_number(cell, value)
        if kind is str and len(<str>cell) <= LONGEST_REMEMBERED:
            key = cell
        elif kind is int or kind is bool:
            key = kind, cell  # True equals 1
        else:
            key = None
        found = self.remembered.get(key)
        if found is None:
            found = self.rule.value(cell)
            if found is None:
                return False
            if key is not None and len(self.remembered) < MOST_REMEMBERED:
                self.remembered[key] = found
        value[0] = found
        return not (value[0] < self.low or value[0] > self.high)

    cdef bint is_ordinary(self, const double* values, Py_ssize_t n_rows, Py_ssize_t stride) except -1:
        cdef Py_ssize_t row, n_missing = 0, n_other = 0
        for row in range(n_rows):
            n_missing += values[row * stride] != values[row * stride]
            n_other += values[row * stride] == self.other
        return not (n_other or n_missing == n_rows > 1) or self.rule.is_ordinary(n_rows, n_missing, n_other)


cdef class RecordReader:
    cdef list columns
    cdef Py_ssize_t[::1] places
    cdef Py_ssize_t width

    def __init__(self, rules, places, width):
        """An array has `width` columns, and the rules' are at `places`. A width of -1 refuses arrays."""
        self.columns = [ColumnReader(rule) for rule in rules]
        self.places, self.width = numpy.array(places, numpy.intp), width

    def read(self, source):
        """The values, (rows, columns), of a dict, a list of dicts, or an array of numbers."""
        if type(source) is dict:
            return self.read_records([source]) if len(source) == len(self.columns) or is_row(source) else None
        if type(source) is list and source and type((<list>source)[0]) is dict:
            return self.read_records(source[:])
        if type(source) is ndarray and source.dtype.kind in "fiu" and source.ndim in (1, 2) and source.size:
            if source.shape[source.ndim - 1] == self.width:
                return self.read_array(source.astype(float, copy=False).reshape(-1, self.width))
        return None

    cdef read_records(self, list records):
        result = empty((len(records), len(self.columns)))
        cdef double[:, ::1] values = result
        cdef ColumnReader column
        cdef Py_ssize_t row, i
        for row, record in enumerate(records):
            if type(record) is not dict:
                return None
            for i, column in enumerate(self.columns):
                cell = (<dict>record).get(column.name, self)
                if cell is self or not column.read(cell, &values[row, i]):
                    return None
        return result if self.are_ordinary(values) else None

    cdef read_array(self, const double[:, :] numbers):
        result = empty((numbers.shape[0], len(self.columns)))
        cdef double[:, ::1] values = result
        cdef ColumnReader column
        cdef Py_ssize_t row, i
        for row in range(numbers.shape[0]):
            for i, column in enumerate(self.columns):
                if not (column.takes_numbers and column.read_number(numbers[row, self.places[i]], &values[row, i])):
                    return None
        return result if numbers.shape[0] == 1 or self.are_ordinary(values) else None

    cdef bint are_ordinary(self, double[:, ::1] values) except -1:
        cdef ColumnReader column
        cdef Py_ssize_t i
        for i, column in enumerate(self.columns):
            if not column.is_ordinary(&values[0, i], values.shape[0], values.shape[1]):
                return False
        return True


cdef bint is_row(dict cells) except -1:
    """A dict that holds a sequence is a dict of columns."""
    for cell in cells.values():
        if not (cell is None or isinstance(cell, (str, float, int))) and hasattr(cell, "__len__"):
            return False
    return True
