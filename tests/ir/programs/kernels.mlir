ml_program.global private mutable @state(dense<0.0> : tensor<8xf32>) : tensor<8xf32>
func.func private @scale(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%t : tensor<8xf32>) {
  ^element(%old: f32):
    %new = arith.mulf %old, %x : f32
    linalg.yield %new : f32
  } -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
func.func @tiled(%a: tensor<?x8xf32> {bufferization.writable = false}, %b: tensor<8x8xf32>, %n: index, %x: f32) -> (tensor<?x8xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %empty = tensor.empty(%n) : tensor<?x8xf32>
  %zeros = linalg.fill ins(%x : f32) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %0 = scf.for %i = %c0 to %n step %c2 iter_args(%sum = %zeros) -> tensor<?x8xf32> {
    %rows = tensor.extract_slice %a[%i, 0] [2, 8] [1, 1] : tensor<?x8xf32> to tensor<2x8xf32>
    %tile = tensor.extract_slice %sum[%i, 0] [2, 8] [1, 1] : tensor<?x8xf32> to tensor<2x8xf32>
    %product = linalg.matmul ins(%rows, %b : tensor<2x8xf32>, tensor<8x8xf32>) outs(%tile : tensor<2x8xf32>) -> tensor<2x8xf32>
    %next = tensor.insert_slice %product into %sum[%i, 0] [2, 8] [1, 1] : tensor<2x8xf32> into tensor<?x8xf32>
    scf.yield %next : tensor<?x8xf32>
  }
  %old = tensor.extract %zeros[%c0, %c2] : tensor<?x8xf32>
  return %0, %old : tensor<?x8xf32>, f32
}
func.func @stateful(%c: i1, %i: index, %x: f32) -> tensor<2x5xf32> {
  %state = ml_program.global_load @state : tensor<8xf32>
  %ones = arith.constant dense<1.0> : tensor<8xf32>
  %0 = scf.if %c -> tensor<8xf32> {
    %scaled = func.call @scale(%state, %x) : (tensor<8xf32>, f32) -> tensor<8xf32>
    scf.yield %scaled : tensor<8xf32>
  } else {
    %v = vector.transfer_read %state[%i], %x : tensor<8xf32>, vector<4xf32>
    %written = vector.transfer_write %v, %ones[%i] : vector<4xf32>, tensor<8xf32>
    scf.yield %written : tensor<8xf32>
  }
  ml_program.global_store @state = %0 : tensor<8xf32>
  %1 = arith.select %c, %0, %state : tensor<8xf32>
  cf.br ^pad(%1 : tensor<8xf32>)
^pad(%t: tensor<8xf32>):
  %2 = tensor.pad %t low[1] high[1] {
  ^element(%j: index):
    tensor.yield %x : f32
  } : tensor<8xf32> to tensor<10xf32>
  %3 = tensor.expand_shape %2 [[0, 1]] output_shape [2, 5] : tensor<10xf32> into tensor<2x5xf32>
  return %3 : tensor<2x5xf32>
}
