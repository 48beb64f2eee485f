// Each tile is a view of the image, is updated in place, and is put back
// where it already is. `%acc` and `%next` are the very same buffer, and
// `%tile` only overlaps it. The `memref.copy` is of a view onto itself:
// it costs nothing, and `cleanup` removes it.
func.func @exp(%image: tensor<1024xf32>) -> tensor<1024xf32> {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c1024 = arith.constant 1024 : index
  %result = scf.for %i = %c0 to %c1024 step %c64 iter_args(%acc = %image) -> tensor<1024xf32> {
    %tile = tensor.extract_slice %acc[%i] [64] [1] : tensor<1024xf32> to tensor<64xf32>
    %done = linalg.exp ins(%tile : tensor<64xf32>) outs(%tile : tensor<64xf32>) -> tensor<64xf32>
    %next = tensor.insert_slice %done into %acc[%i] [64] [1] : tensor<64xf32> into tensor<1024xf32>
    scf.yield %next : tensor<1024xf32>
  }
  return %result : tensor<1024xf32>
}
