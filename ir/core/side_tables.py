"""Tables that attach a client's data to IR objects, and cost a fraction of a `dict`."""

from typing import TYPE_CHECKING, final

if TYPE_CHECKING:
    from mypy_extensions import i64


class TableKey:
    """An object that can be the key of a `SideTable`."""

    # The index of its slot in every table. The first table to store it assigns this.
    slot_index: i64 = -1


@final
class SideTable[K: TableKey, V]:
    """Maps keys to values that are not None. Any number of tables may share keys.

    Two keys have the same `slot_index` only if different tables assigned it. The second one to
    arrive is then stored in a dictionary.
    """

    def __init__(self) -> None:
        self._keys: list[object] = []
        self._values: list[V | None] = []
        self._next_index: i64 = 0
        self._collisions: dict[K, V | None] = {}

    def get(self, key: K) -> V | None:
        index = key.slot_index
        if index < 0 or index >= self._next_index:
            return None
        occupant = self._keys[index]
        if occupant is key:
            return self._values[index]
        return None if occupant is None else self._collisions.get(key)

    def clear(self) -> None:
        self._keys, self._values, self._next_index, self._collisions = [], [], 0, {}

    def __getitem__(self, key: K) -> V:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: K) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: K, value: V | None) -> None:
        """Store `value` for `key`. None removes the entry."""
        index = key.slot_index
        if index < 0:
            index = key.slot_index = self._next_index
        if index >= self._next_index:
            self._next_index = index + 1
            if index >= len(self._keys):
                padding: list[None] = [None] * (index + index // 2 + 16 - len(self._keys))
                self._keys.extend(padding)
                self._values.extend(padding)
        occupant = self._keys[index]
        if occupant is None or occupant is key:
            self._keys[index], self._values[index] = key, value
        else:
            self._collisions[key] = value
