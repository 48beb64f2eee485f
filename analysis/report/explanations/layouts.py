"""The documentation page of each kind of rearrangement."""

from typing import Final

from analysis.interface.layout_codes import LayoutCode
from analysis.report.explanations.page import Page

LAYOUT_PAGES: Final[list[Page]] = [
    Page(
        LayoutCode.TRANSPOSE,
        "A transposition writes a new buffer",
        [
            "An op only moves the elements of its input into another order. That costs at least "
            "as much as a copy. It counts in `bytes_moved`, but not in `copies`.",
            "Let the users read the source through permuted indexing maps, or store a constant "
            "already transposed. `optimize` replaces the transposition with a strided view. It "
            "keeps one that no view can replace, for example because the source is overwritten "
            "while the result is live, and one that a kernel needs for its speed.",
        ],
        """
        func.func @linear(%x: tensor<8x64xf32>, %w: tensor<32x64xf32>, %y: tensor<8x32xf32>)
            -> tensor<8x32xf32> {
          %empty = tensor.empty() : tensor<64x32xf32>
          %wt = linalg.transpose ins(%w : tensor<32x64xf32>) outs(%empty : tensor<64x32xf32>)
              permutation = [1, 0]
          %r = linalg.matmul ins(%x, %wt : tensor<8x64xf32>, tensor<64x32xf32>)
              outs(%y : tensor<8x32xf32>) -> tensor<8x32xf32>
          return %r : tensor<8x32xf32>
        }""",
    ),
    Page(
        LayoutCode.BROADCAST,
        "A broadcast writes a new buffer",
        [
            "An op only repeats the elements of its input along new dimensions. The bytes that "
            "it writes count in `bytes_moved`, but not in `copies`.",
            "Give the users the source, with indexing maps that omit the new dimensions. "
            "`optimize` does so. It keeps a broadcast that initializes the accumulator of a "
            "reduction: a fill would write as many bytes, and adding the source afterwards would "
            "round differently.",
        ],
        """
        func.func @add_bias(%x: tensor<8x64xf32>, %bias: tensor<64xf32>) -> tensor<8x64xf32> {
          %empty = tensor.empty() : tensor<8x64xf32>
          %rows = linalg.broadcast ins(%bias : tensor<64xf32>) outs(%empty : tensor<8x64xf32>)
              dimensions = [0]
          %r = linalg.add ins(%x, %rows : tensor<8x64xf32>, tensor<8x64xf32>)
              outs(%x : tensor<8x64xf32>) -> tensor<8x64xf32>
          return %r : tensor<8x64xf32>
        }""",
    ),
    Page(
        LayoutCode.PACK,
        "A packing writes a new buffer",
        [
            "An op makes the tiles of its input contiguous, or undoes that: a `linalg.pack`, a "
            "`linalg.unpack`, or a transposition of a tensor that was split into tiles. The "
            "bytes that it writes count in `bytes_moved`, but not in `copies`.",
            "`optimize` keeps a packing, since the speed of a tiled kernel depends on it. Pack "
            "constants at compile time, and let consecutive kernels share the packed layout.",
        ],
        """
        func.func @pack(%a: tensor<64x64xf32>) -> tensor<2x2x32x32xf32> {
          %tiles = tensor.expand_shape %a [[0, 1], [2, 3]] output_shape [2, 32, 2, 32]
              : tensor<64x64xf32> into tensor<2x32x2x32xf32>
          %empty = tensor.empty() : tensor<2x2x32x32xf32>
          %packed = linalg.transpose ins(%tiles : tensor<2x32x2x32xf32>)
              outs(%empty : tensor<2x2x32x32xf32>) permutation = [0, 2, 1, 3]
          return %packed : tensor<2x2x32x32xf32>
        }""",
    ),
    Page(
        LayoutCode.SHUFFLE,
        "An op only moves elements, in an order that is not known to be the same",
        [
            "A loop, a payload or a vector op stores values that it only loaded, at indices that "
            "do not depend on the data: a reversal, a rotation, a concatenation or a padding, for "
            "example. The bytes that it writes count in `bytes_moved`, but not in `copies`.",
            "Let the users read the source directly: fuse the op into them, or give them a view.",
        ],
        """
        func.func @reverse(%a: tensor<64xf32>) -> tensor<64xf32> {
          %last = arith.constant 63 : index
          %reversed = tensor.generate {
          ^bb0(%i: index):
            %j = arith.subi %last, %i : index
            %element = tensor.extract %a[%j] : tensor<64xf32>
            tensor.yield %element : f32
          } : tensor<64xf32>
          return %reversed : tensor<64xf32>
        }""",
    ),
]
