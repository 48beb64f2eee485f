"""`SideTable` behaves as a dictionary, whichever tables have assigned the slots of its keys."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ir.core.operation import Value
from ir.core.side_tables import SideTable
from ir.core.types import INDEX

KEY_COUNT, TABLE_COUNT = 40, 3
steps = st.tuples(
    st.integers(0, TABLE_COUNT - 1), st.integers(0, KEY_COUNT - 1), st.none() | st.integers()
)


@given(st.lists(steps, max_size=120))
def test_tables_that_share_keys_match_dictionaries(assignments):
    keys = [Value(INDEX) for _ in range(KEY_COUNT)]
    pairs = [(SideTable(), {}) for _ in range(TABLE_COUNT)]
    for table_index, key_index, value in assignments:
        table, expected = pairs[table_index]
        table[keys[key_index]] = expected[keys[key_index]] = value
    for table, expected in pairs:
        assert [table.get(key) for key in keys] == [expected.get(key) for key in keys]
        assert [key in table for key in keys] == [expected.get(key) is not None for key in keys]


def test_subscript_raises_for_a_removed_key():
    table, key = SideTable(), Value(INDEX)
    table[key] = 0
    assert table[key] == 0
    table[key] = None
    with pytest.raises(KeyError):
        table[key]
