"""The hash table under a Vocabulary, which reads the caller's own objects.

A dict waits for each string and then for its slot. Here both are fetched well ahead, and a slot
holds a short name itself, so most lookups touch no other object.

Only an exact str, int or None is read, so no Python code runs. Any other value is UNSETTLED.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from tidemine.baskets import Bools, Ints, Longs
from tidemine.events.hashing import digest_of, home, mix, word
from tidemine.jit import in_place_kernel, object_kernel, routine, step
from tidemine.window import cpython
from tidemine.window.cpython import INT, LIST, NONE, STR, TUPLE, prefetch, type_of

BLANK, UNSETTLED = -1, -2
"""In place of an id: no name, and a value that has to be cleaned first."""
NOT_LISTS, NO_MEMORY = -1, -2
"""In place of the number of unsettled values."""

# A slot is a key, and a form above an id. A form of 0 is an empty slot, and 1 to 8 is the length
# of a text whose bytes are the key. An int is its own key. Any other name's key is a hash.
_KEY, _TAG = 0, 1
_INT, _HASHED = 9, 10
_FORM_SHIFT, _ID_MASK = 32, 2**32 - 1
_AHEAD = 32
_FAILED = -3
_SPACES = np.array([code for code in range(0x3001) if chr(code).isspace()])
"""What str.strip removes."""


class _Table(NamedTuple):
    slots: Longs
    names: int
    free: Ints
    """How many ids are free, and then those ids."""
    seed: int
    kinds: Longs
    answer: Longs
    """A cell for C functions to write to."""


def empty_slots(names: int) -> Longs:
    return np.zeros((1 << (2 * names).bit_length(), 2), np.int64)


@object_kernel
def number(
    lists: int,
    picks: Ints,
    slots: Longs,
    names: int,
    free: Ints,
    seed: int,
    kinds: Longs,
    add: bool,
) -> tuple[Longs, Ints, Longs, int]:
    """Offsets and ids for a list of lists, the slots to use from now on, and the unsettled count.

    `lists` and `names` are the addresses of lists. With `picks`, only those places of each inner
    list are read. Unless `add`, an unknown name is BLANK.
    """
    offsets = np.empty(cpython.list_size(lists) + 1, np.int64)
    total = _measure(lists, picks, kinds, offsets)
    ids = np.empty(max(total, 0), np.int32)
    if total < 0:
        return offsets, ids, slots, NOT_LISTS
    objects = np.empty(total, np.int64)
    scratch, answer = np.empty((_AHEAD, 2), np.int64), np.empty(1, np.int64)
    _gather(lists, picks, kinds, offsets, objects)
    unsettled = 0
    for start in range(0, total, _AHEAD):
        stop = min(start + _AHEAD, total)
        while add and 2 * (cpython.list_size(names) - free[0] + stop - start) > len(slots):
            larger = np.zeros((2 * len(slots), 2), np.int64)
            for slot in range(len(slots)):
                _move(slots, slot, larger, seed)
            slots = larger
        table = _Table(slots, names, free, seed, kinds, answer)
        left = _number_run(table, objects, start, stop, scratch, ids, add)
        if left == NO_MEMORY:
            return offsets, ids, slots, NO_MEMORY
        unsettled += left
    return offsets, ids, slots, unsettled


@in_place_kernel
def copy_wanted(slots: Longs, wanted: Bools, target: Longs, seed: int) -> None:
    for slot in range(len(slots)):
        if slots[slot, _TAG] and wanted[slots[slot, _TAG] & _ID_MASK]:
            _move(slots, slot, target, seed)


@routine
def _measure(lists: int, picks: Ints, kinds: Longs, offsets: Longs) -> int:
    """Fill `offsets` and give the last, or -1 if an inner list is none or lacks a pick."""
    least = 0
    for pick in picks:
        least = max(least, pick + 1 if pick >= 0 else 2**62)
    offsets[0] = total = 0
    for row in range(len(offsets) - 1):
        if row + _AHEAD < len(offsets) - 1:
            prefetch(cpython.list_item(lists, row + _AHEAD))
        inner, size = cpython.list_item(lists, row), -1
        if type_of(inner) == kinds[LIST]:
            size = cpython.list_size(inner)
        elif type_of(inner) == kinds[TUPLE]:
            size = cpython.tuple_size(inner)
        if size < least:
            return -1
        total += len(picks) or size
        offsets[row + 1] = total
    return total


@routine
def _gather(lists: int, picks: Ints, kinds: Longs, offsets: Longs, objects: Longs) -> None:
    for row in range(len(offsets) - 1):
        inner, start = cpython.list_item(lists, row), offsets[row]
        is_list = type_of(inner) == kinds[LIST]
        for k in range(offsets[row + 1] - start):
            at = picks[k] if len(picks) else k
            value = cpython.list_item(inner, at) if is_list else cpython.tuple_item(inner, at)
            objects[uint64(start + k)] = value


@routine
def _number_run(
    table: _Table, objects: Longs, start: int, stop: int, scratch: Longs, ids: Ints, add: bool
) -> int:
    """Work out a few keys while their slots and the next objects arrive, then look them up."""
    collecting = cpython.disable_collector()
    slots = table.slots
    for i in range(start, stop):
        _fetch(objects[uint64(min(i + _AHEAD, len(objects) - 1))])
        key, form = _describe(table, objects[uint64(i)])
        scratch[uint64(i - start), _KEY], scratch[uint64(i - start), _TAG] = key, form
        prefetch(slots.ctypes.data + slots.strides[0] * _home(slots, key, table.seed))
    for k in range(stop - start):
        if scratch[k, _TAG] == _HASHED:
            _fetch_match(table, scratch[k, _KEY])
    unsettled = 0
    for i in range(start, stop):
        key, form = scratch[uint64(i - start), _KEY], scratch[uint64(i - start), _TAG]
        code = _look_up(table, objects[uint64(i)], key, form, add) if form > 0 else form
        if code == _FAILED:
            cpython.clear_error()
            unsettled = NO_MEMORY
            break
        ids[uint64(i)] = code
        unsettled += code == UNSETTLED
    if collecting:
        cpython.enable_collector()
    return unsettled


@step
def _describe(table: _Table, value: int) -> tuple[int, int]:
    """A value's key, and its form or else BLANK or UNSETTLED."""
    answer = np.int64(table.answer.ctypes.data)
    if type_of(value) == table.kinds[STR]:
        address = cpython.text_utf8(value, answer)
        if not address:
            cpython.clear_error()
            return _describe_unencodable(value, table.seed)
        length = table.answer[0]
        text = cpython.bytes_at(address, length + 1)  # it ends in a zero
        if length > 8:
            return np.int64(digest_of(text, 0, length, table.seed)), _HASHED
        return np.int64(word(text, 0, length)), length or BLANK
    if type_of(value) == table.kinds[INT]:
        table.answer[0] = 0
        key = cpython.int_value(value, answer)
        return (cpython.hash_of(value), _HASHED) if table.answer[0] else (key, _INT)
    return 0, BLANK if value == table.kinds[NONE] else UNSETTLED


@step
def _describe_unencodable(text: int, seed: int) -> tuple[int, int]:
    """Either it holds a surrogate, which UTF-8 cannot, or there was no memory to encode it."""
    digest, has_surrogate = uint64(seed), False
    for k in range(cpython.text_size(text)):
        character = cpython.text_character(text, k)
        has_surrogate |= 0xD800 <= character <= 0xDFFF
        digest = mix(digest, uint64(character))
    return np.int64(digest), _HASHED if has_surrogate else _FAILED


@step
def _fetch_match(table: _Table, key: int) -> None:
    """Ask early for the name that a hashed key will most likely be compared with."""
    slot = _home(table.slots, key, table.seed)
    if table.slots[slot, _TAG] and table.slots[slot, _KEY] == key:
        _fetch(cpython.list_item(table.names, table.slots[slot, _TAG] & _ID_MASK))


@step
def _fetch(value: int) -> None:
    prefetch(value)
    prefetch(value + 63)  # a str's text begins in its first 64 bytes


@step
def _look_up(table: _Table, value: int, key: int, form: int, add: bool) -> int:
    slots = table.slots
    slot = _home(slots, key, table.seed)
    while slots[slot, _TAG]:
        if slots[slot, _KEY] == key and slots[slot, _TAG] >> _FORM_SHIFT == form:
            code: int = slots[slot, _TAG] & _ID_MASK
            if form != _HASHED:
                return code
            same = cpython.compare(value, cpython.list_item(table.names, code), cpython.EQUAL)
            if same:
                return code if same > 0 else _FAILED
        slot = (slot + uint64(1)) & uint64(len(slots) - 1)
    if type_of(value) == table.kinds[STR] and _is_padded(value):
        return UNSETTLED
    code = _enlist(table, value) if add else BLANK
    if code >= 0:
        slots[slot, _KEY], slots[slot, _TAG] = key, form << _FORM_SHIFT | code
    return code


@step
def _is_padded(text: int) -> bool:
    for at in (0, cpython.text_size(text) - 1):
        character = cpython.text_character(text, at)
        if not 32 < character < 128:
            for space in _SPACES:
                if character == space:
                    return True
    return False


@step
def _enlist(table: _Table, name: int) -> int:
    """Put a new name in the list, and give its id."""
    free = table.free
    if not free[0]:
        code = cpython.list_size(table.names)
        return _FAILED if cpython.list_append(table.names, name) else code
    code = free[free[0]]
    free[0] -= 1
    cpython.add_reference(name)
    return _FAILED if cpython.list_set(table.names, code, name) else code


@step
def _home(slots: Longs, key: int, seed: int) -> Any:
    return home(mix(uint64(seed), uint64(key)), len(slots))


@step
def _move(slots: Longs, source: int, target: Longs, seed: int) -> None:
    if slots[source, _TAG]:
        slot = _home(target, slots[source, _KEY], seed)
        while target[slot, _TAG]:
            slot = (slot + uint64(1)) & uint64(len(target) - 1)
        target[slot, _KEY], target[slot, _TAG] = slots[source, _KEY], slots[source, _TAG]
