"""Compares the indexed conflict search with a reference that tests all pairs per decision."""

import random

import pytest
from generators.focused.aliasing_programs import generate_aliasing_program
from helpers.bufferization import analyze_text, assert_ranges_contain_all_conflicts
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.interface.options import HEURISTICS
from analysis.one_shot import analysis
from analysis.one_shot.interval_index import IndexVisitor, Interval, IntervalIndex, PointIndex
from analysis.one_shot.raw_conflicts import RawConflictChecker

LOOPS = {"allow_return_allocs_from_loops": True}


def decide_by_all_pairs(state, unit):
    """Decide `unit` with plain sets, using only the decision-independent parts of `state`."""
    checker = RawConflictChecker(state)
    sets = {tensor: {tensor} for tensor in unit.tensors}
    in_place = set()

    def union(tensors):
        return set().union(*(sets[tensor] for tensor in tensors))

    def merge(tensors):
        merged = union(tensors)
        sets.update(dict.fromkeys(merged, merged))

    def get_merged_tensors(access):
        return [access.tensor, *(edge.target for edge in access.edges)]

    for op in unit.multi_result_ops:
        for group in state.get_model(op).get_aliasing_result_groups(op, state):
            merge([state.tensor_infos[op.results[index]] for index in group])
    for access in unit.must_be_in_place:
        in_place.add(access)
        merge(get_merged_tensors(access))
    for access in analysis.compute_analysis_order(state, unit):
        values = union(get_merged_tensors(access))
        uses = [use for use in unit.operands if use.tensor in values]
        reads = [use for use in uses if use.is_read or use.is_live_throughout_op]
        writes = [use for use in uses if use.writes and (use in in_place or use is access)]
        read_only = writes and not all(value.is_writable for value in values)
        has_race = reads and any(
            w.tensor.has_multiple_parallel_regions
            or w.tensor.defining_parallel_region is not w.scope.parallel_region
            for w in writes
        )
        has_raw_conflict = any(
            checker.find_clobbered_definition(r, w) for r in reads for w in writes
        )
        clobbers_live_operand = any(
            checker.clobbers_live_operand(live_operand, w)
            for live_operand in writes
            for w in writes
        )
        if not (read_only or has_race or has_raw_conflict or clobbers_live_operand):
            in_place.add(access)
            merge(get_merged_tensors(access))
    return in_place, sets


@pytest.mark.parametrize("heuristic", HEURISTICS)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_decisions_and_alias_sets_are_those_of_the_all_pairs_rule(heuristic, seed):
    state = analyze_text(generate_aliasing_program(seed, 12), analysis_heuristic=heuristic, **LOOPS)
    for unit in state.units:
        if unit.is_analyzed:
            in_place, sets = decide_by_all_pairs(state, unit)
            assert {access for access in unit.operands if access.in_place} == in_place
            assert all(
                set(tensor.alias_set.get_members()) == sets[tensor] for tensor in unit.tensors
            )


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6))
def test_every_conflicting_write_is_in_a_conflict_range_of_its_read(seed):
    assert_ranges_contain_all_conflicts(analyze_text(generate_aliasing_program(seed, 10), **LOOPS))


def search_index(index, start, end):
    visitor = IndexVisitor()
    assert not index.search(start, end, visitor)
    return sorted(visitor.visited_ids)


positions = st.integers(0, 300)


@given(st.lists(st.tuples(positions, positions, positions), max_size=80))
def test_interval_index_finds_exactly_the_intervals_that_contain_a_point(steps):
    index, intervals = IntervalIndex(), []
    for one, other, point in steps:
        intervals.append((min(one, other), max(one, other)))
        index.add(Interval(*intervals[-1], len(intervals) - 1))
        expected = [n for n, (start, end) in enumerate(intervals) if start <= point <= end]
        assert search_index(index, point, point) == expected


@given(st.lists(st.tuples(positions, positions), max_size=20), st.integers())
@settings(max_examples=10)
def test_point_index_finds_exactly_the_points_in_an_interval(queries, seed):
    index, points, rng = PointIndex(), [], random.Random(seed)
    for start, length in queries:
        for _ in range(150):
            points.append(rng.randrange(600))
            index.add(Interval(points[-1], points[-1], len(points) - 1))
        expected = [n for n, point in enumerate(points) if start <= point <= start + length]
        assert search_index(index, start, start + length) == expected
