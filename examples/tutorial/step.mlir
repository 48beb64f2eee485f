!row = tensor<256xf32>
!mat = tensor<256x256xf32>

func.func @step(%w: !mat, %x: !row, %log: tensor<4096xf32>, %at: index) -> (!row, tensor<4096xf32>, f32) {
  %c0 = arith.constant 0.0 : f32
  %empty = tensor.empty() : !row
  %zero = linalg.fill ins(%c0 : f32) outs(%empty : !row) -> !row
  %h1 = linalg.matvec ins(%w, %x : !mat, !row) outs(%zero : !row) -> !row
  %h2 = linalg.matvec ins(%w, %h1 : !mat, !row) outs(%zero : !row) -> !row
  %h3 = linalg.matvec ins(%w, %h2 : !mat, !row) outs(%zero : !row) -> !row
  %score = tensor.extract %h3[%at] : !row
  %logged = tensor.insert %score into %log[%at] : tensor<4096xf32>
  %last = tensor.extract %log[%at] : tensor<4096xf32>
  return %h3, %logged, %last : !row, tensor<4096xf32>, f32
}
