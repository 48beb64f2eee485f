"""The trials that another process starts without a baseline."""

import marshal

import pytest
from generators.program import generate_program
from helpers.report import create_request

from analysis.driver.option_trials import may_eliminate_empty_tensor
from analysis.driver.pipeline import run_analysis, run_parallel_trials
from analysis.driver.request import parse_request
from analysis.passes.empty_tensor_elimination import eliminate_empty_tensors
from analysis.report.explanations import PAGES


def get_option_savings(report):
    return {tuple(advice["options"]): advice["saving"] for advice in report["advice"]}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("read-after-write", ["use `optimize`"]),
        ("insert-slice", ["use `optimize`", "use `eliminate-empty-tensors`"]),
        ("pad", ["use `optimize`", "use `eliminate-empty-tensors` after `generalize-pad`"]),
    ],
)
def test_the_ops_of_the_program_select_the_trials(code, expected):
    outcomes, _ = run_parallel_trials(create_request(PAGES[code].example))
    assert [key.partition(",")[0] for key in outcomes] == expected
    assert marshal.loads(marshal.dumps(outcomes)) == outcomes


def reject_all(outcomes):
    return {key: outcome | {"costs": []} for key, outcome in outcomes.items()}


def test_the_fix_search_does_not_repeat_a_trial():
    request = create_request(PAGES["insert-slice"].example)
    assert ("eliminate_empty_tensors",) in get_option_savings(run_analysis(request).report)
    outcomes = reject_all(run_parallel_trials(request)[0])
    assert not get_option_savings(run_analysis(request, wait_for_outcomes=lambda: outcomes).report)


def test_a_yield_mismatch_invalidates_the_trials_that_it_fails():
    loop = PAGES["yield-not-equivalent"].example.replace("func.func @", "func.func @loop_")
    request = create_request(PAGES["insert-slice"].example + "\n" + loop)
    expected = run_analysis(request).report
    assert {("optimize",), ("eliminate_empty_tensors",)} <= set(get_option_savings(expected))
    outcomes, _ = run_parallel_trials(request)
    assert run_analysis(request, wait_for_outcomes=lambda: dict(outcomes)).report == expected
    report = run_analysis(request, wait_for_outcomes=lambda: reject_all(outcomes)).report
    assert ("optimize",) not in get_option_savings(report)


@pytest.mark.parametrize(
    ("destination", "expected"),
    [
        ("tensor.empty() : tensor<4xf32>", True),
        ("tensor.cast %dynamic : tensor<?xf32> to tensor<4xf32>", True),
        ("tensor.extract_slice %t[0] [4] [1] : tensor<8xf32> to tensor<4xf32>", False),
        ("tensor.collapse_shape %matrix [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>", False),
    ],
)
def test_elimination_is_tried_only_if_it_may_reach_an_empty_tensor(destination, expected):
    request = create_request(f"""func.func @f(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {{
      %c4 = arith.constant 4 : index
      %dynamic = tensor.empty(%c4) : tensor<?xf32>
      %matrix = tensor.empty() : tensor<2x2xf32>
      %init = {destination}
      %tile = linalg.fill ins(%x : f32) outs(%init : tensor<4xf32>) -> tensor<4xf32>
      %r = tensor.insert_slice %tile into %t[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
      return %r : tensor<8xf32>
    }}""")
    context = parse_request(request)
    assert may_eliminate_empty_tensor(context, request.options) == expected
    assert eliminate_empty_tensors(context) == expected


def test_a_skipped_elimination_has_no_effect():
    skipped_count = 0
    for seed in range(150):
        text = generate_program(seed).text
        request = create_request(text)
        context = parse_request(request)
        if "insert_slice" in text and not may_eliminate_empty_tensor(context, request.options):
            skipped_count += 1
            assert not eliminate_empty_tensors(context) and not context.warnings, seed
    assert skipped_count
