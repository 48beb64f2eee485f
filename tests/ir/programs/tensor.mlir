func.func @tensors(%t: tensor<?x4xf32>, %n: index, %x: f32, %shape: tensor<1xi32>, %at: tensor<3x1xindex>) {
  %0 = tensor.empty(%n) : tensor<?x4xf32>
  %1 = tensor.cast %t : tensor<?x4xf32> to tensor<*xf32>
  %2 = tensor.bitcast %t : tensor<?x4xf32> to tensor<?x4xi32>
  %3 = tensor.concat dim(1) %t, %0 : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x8xf32>
  %4 = tensor.dim %t, %n : tensor<?x4xf32>
  %5 = tensor.rank %1 : tensor<*xf32>
  %6 = tensor.extract %t[%n, %n] : tensor<?x4xf32>
  %7 = tensor.insert %x into %t[%n, %n] : tensor<?x4xf32>
  %8 = tensor.extract_slice %t[%n, 0] [1, 2] [1, 2] : tensor<?x4xf32> to tensor<2xf32>
  %9 = tensor.insert_slice %8 into %t[0, %n] [2, 1] [%n, 1] : tensor<2xf32> into tensor<?x4xf32>
  %10 = tensor.from_elements %x, %6 : tensor<2x1xf32>
  %11 = tensor.generate %n {
  ^element(%i: index):
    tensor.yield %x : f32
  } : tensor<?xf32>
  %12 = tensor.splat %x[%n] : tensor<?x2xf32>
  %13 = tensor.pad %t nofold low[%n, 1] high[0, 2] {
  ^element(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x4xf32> to tensor<?x7xf32>
  %14 = tensor.reshape %t(%shape) : (tensor<?x4xf32>, tensor<1xi32>) -> tensor<?xf32>
  %15 = tensor.collapse_shape %t [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  %16 = tensor.expand_shape %15 [[0, 1]] output_shape [%n, 2] : tensor<?xf32> into tensor<?x2xf32>
  %17 = tensor.gather %t[%at] gather_dims([0]) : (tensor<?x4xf32>, tensor<3x1xindex>) -> tensor<3x4xf32>
  %18 = tensor.scatter %17 into %t[%at] scatter_dims([0]) unique : (tensor<3x4xf32>, tensor<?x4xf32>, tensor<3x1xindex>) -> tensor<?x4xf32>
  return
}
func.func @boundaries(%t: tensor<?xf32>, %m: memref<?xf32>, %n: index, %c: i1) {
  %0 = bufferization.alloc_tensor(%n) size_hint=%n {memory_space = 1} : tensor<?xf32>
  %1 = bufferization.alloc_tensor() copy(%t) : tensor<?xf32>
  %2 = bufferization.materialize_in_destination %t in %0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  bufferization.materialize_in_destination %t in restrict writable %m : (tensor<?xf32>, memref<?xf32>) -> ()
  %3 = bufferization.to_tensor %m restrict writable : memref<?xf32> to tensor<?xf32>
  %4 = bufferization.to_buffer %t read_only : tensor<?xf32> to memref<?xf32, strided<[?], offset: ?>>
  %5 = bufferization.clone %m : memref<?xf32> to memref<?xf32>
  %6 = bufferization.dealloc (%5 : memref<?xf32>) if (%c) retain (%m : memref<?xf32>)
  bufferization.dealloc_tensor %1 : tensor<?xf32>
  return
}
