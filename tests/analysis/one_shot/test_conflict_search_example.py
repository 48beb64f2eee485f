"""The numbers in the worked example of the conflict search, in the docs and in their figure."""

import re

from helpers.bufferization import analyze_text, list_conflict_ranges
from helpers.support import ROOT

from analysis.one_shot.interval_index import IndexVisitor, Interval, IntervalIndex

EXAMPLE = """
func.func @example(%a: tensor<8xf32>, %x: f32, %i: index) -> (tensor<4xf32>, f32) {
  %b = tensor.insert %x into %a[%i] : tensor<8xf32>
  %p = tensor.extract %b[%i] : tensor<8xf32>
  %s = tensor.extract_slice %b[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %t = tensor.insert %p into %s[%i] : tensor<4xf32>
  %q = tensor.extract %b[%i] : tensor<8xf32>
  return %t, %q : tensor<4xf32>, f32
}"""


def analyze_example():
    """Return the only tensor operand of each op, by the position of that op."""
    return {operand.op.start_index: operand for operand in analyze_text(EXAMPLE).operands_by_id}


def test_reads_have_the_documented_conflict_ranges():
    ranges = {position: list_conflict_ranges(read) for position, read in analyze_example().items()}
    expected = {2: (1, 3), 4: (3, 5), 6: (3, 7), 8: (3, 9), 10: (3, 11), 12: (9, 13)}
    assert ranges == {position: [bounds] for position, bounds in expected.items()}


def test_figure_shows_each_conflict_range():
    figure = (ROOT / "docs/conflict-search.svg").read_text()
    shown = [[(int(start), int(end))] for start, end in re.findall(r">\[(\d+), (\d+)\]<", figure)]
    assert shown == [list_conflict_ranges(read) for read in analyze_example().values()]


def test_index_returns_one_of_three_reads_for_the_write_to_the_slice():
    operands = analyze_example()
    reads = [read for read in operands.values() if read.tensor.value.name == "%b"]
    index, visitor = IntervalIndex(), IndexVisitor()
    for read in reads:
        [bounds] = list_conflict_ranges(read)
        index.add(Interval(*bounds, read.op.start_index))
    index.search(8, 8, visitor)
    assert (len(reads), visitor.visited_ids) == (3, [10])


def test_only_the_slice_is_out_of_place():
    operands = analyze_example()
    assert [position for position, operand in operands.items() if not operand.in_place] == [6]
    reason = operands[6].out_of_place_reason
    assert (reason.tensor.position, reason.write, reason.read) == (3, operands[8], operands[10])
    for position, expected in ((2, {"%a", "%b"}), (8, {"%s", "%t"})):
        members = operands[position].tensor.alias_set.get_members()
        assert {tensor.value.name for tensor in members} == expected
