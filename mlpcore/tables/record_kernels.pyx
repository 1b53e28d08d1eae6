# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Read records into rows of values, or give None if any cell needs its column's other cells, or a note.

Numbers are taken here. What any other cell means is asked of its column's rule in records.py, and remembered.
"""

from libc.math cimport NAN

from mlpcore.base.buffers cimport address

import numpy

cdef object empty = numpy.empty, ndarray = numpy.ndarray, in_c_order = numpy.ascontiguousarray
cdef object FLOAT64 = numpy.dtype("float64")
cdef enum:
    MOST_REMEMBERED = 4096  # cells of one column
    LONGEST_REMEMBERED = 100  # characters


cdef class ColumnReader:
    """`rule` is a records.CellRule."""
    cdef object rule, name
    cdef dict remembered
    cdef bint takes_numbers, has_codes, is_text
    cdef double low, high, other
    cdef frozenset codes

    def __init__(self, rule):
        self.rule, self.name, self.remembered = rule, rule.name, {}
        self.takes_numbers, self.low, self.high, self.other = rule.takes_numbers, rule.low, rule.high, rule.other
        self.is_text = rule.is_text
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
        if self.is_text:  # what people write is not kept
            key = None
        elif kind is str and len(<str>cell) <= LONGEST_REMEMBERED:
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
    cdef const Py_ssize_t[::1] places
    cdef const double[::1] lows, highs
    cdef Py_ssize_t width
    cdef bint has_codes

    def __init__(self, rules, places, width):
        """An array has `width` columns, and the rules' are at `places`. A width of -1 refuses arrays."""
        self.columns = [ColumnReader(rule) for rule in rules]
        self.places = numpy.array(places, numpy.intp)
        self.width = width if all([rule.takes_numbers for rule in rules]) else -1
        self.lows, self.highs = numpy.array([[rule.low for rule in rules], [rule.high for rule in rules]])
        self.has_codes = any([rule.missing_codes for rule in rules])

    def read(self, source):
        """The values, (rows, columns), of a dict, a list of dicts, or an array of numbers."""
        if type(source) is dict:
            return self.read_records([source]) if len(source) == len(self.columns) or is_row(source) else None
        if type(source) is list and source and type((<list>source)[0]) is dict:
            return self.read_records(source[:])
        if type(source) is not ndarray or not (source.dtype is FLOAT64 or source.dtype.kind in "fiu"):
            return None
        cdef tuple shape = source.shape
        if len(shape) not in (1, 2) or shape[len(shape) - 1] != self.width or not shape[0]:
            return None
        return self.read_array(in_c_order(source, FLOAT64), shape[0] if len(shape) == 2 else 1)

    cdef read_records(self, list records):
        cdef Py_ssize_t n_columns = len(self.columns), row, i
        result = empty((len(records), n_columns))
        cdef double* values = <double*>address(result)
        cdef ColumnReader column
        for row, record in enumerate(records):
            if type(record) is not dict:
                return None
            for i, column in enumerate(self.columns):
                cell = (<dict>record).get(column.name, self)
                if cell is self or not column.read(cell, values + row * n_columns + i):
                    return None
                if column.is_text:
                    values[row * n_columns + i] += row
        return result if self.are_ordinary(values, len(records)) else None

    cdef read_array(self, array, Py_ssize_t n_rows):
        """`array` holds float64 in C order."""
        cdef Py_ssize_t n_columns = len(self.columns), i
        result = empty((n_rows, n_columns))
        cdef const double* numbers = <double*>address(array)
        cdef const Py_ssize_t* places = &self.places[0]
        cdef const double* lows = &self.lows[0]
        cdef const double* highs = &self.highs[0]
        cdef double* values = <double*>address(result)
        cdef double* value = values
        cdef double number
        cdef bint has_codes = self.has_codes
        for _ in range(n_rows):
            for i in range(n_columns):
                value[i] = number = numbers[places[i]]
                if has_codes or number < lows[i] or number > highs[i]:
                    if not (<ColumnReader>self.columns[i]).read_number(number, value + i):
                        return None
            numbers, value = numbers + self.width, value + n_columns
        return result if n_rows == 1 or self.are_ordinary(values, n_rows) else None

    cdef bint are_ordinary(self, const double* values, Py_ssize_t n_rows) except -1:
        cdef ColumnReader column
        cdef Py_ssize_t i
        for i, column in enumerate(self.columns):
            if not column.is_ordinary(values + i, n_rows, len(self.columns)):
                return False
        return True


cdef bint is_row(dict cells) except -1:
    """A dict that holds a sequence is a dict of columns."""
    for cell in cells.values():
        if not (cell is None or isinstance(cell, (str, float, int))) and hasattr(cell, "__len__"):
            return False
    return True
