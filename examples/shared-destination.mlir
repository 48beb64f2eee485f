// Three layers accumulate into one zero tensor, as they do after CSE.
// Each but the last must copy it first. Try the fix, or `optimize`.
!row = tensor<64x256xf32>
!weights = tensor<256x256xf32>

func.func @mlp(%x: !row, %w1: !weights, %w2: !weights, %w3: !weights) -> !row {
  %c0 = arith.constant 0.0 : f32
  %empty = tensor.empty() : !row
  %zero = linalg.fill ins(%c0 : f32) outs(%empty : !row) -> !row
  %h1 = linalg.matmul ins(%x, %w1 : !row, !weights) outs(%zero : !row) -> !row
  %h2 = linalg.matmul ins(%h1, %w2 : !row, !weights) outs(%zero : !row) -> !row
  %h3 = linalg.matmul ins(%h2, %w3 : !row, !weights) outs(%zero : !row) -> !row
  return %h3 : !row
}
