memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.5]> {alignment = 64}
memref.global @scratch : memref<4xi32> = uninitialized
memref.global "private" @outside : memref<f64>
func.func @storage(%n: index, %x: f32) {
  %a = memref.alloc(%n) {alignment = 16} : memref<?x4xf32>
  %b = memref.alloca()[%n] : memref<2x4xf32, strided<[4, 1], offset: ?>>
  %g = memref.get_global @table : memref<2xf32>
  %v = memref.load %a[%n, %n] {nontemporal = true} : memref<?x4xf32>
  memref.store %x, %a[%n, %n] : memref<?x4xf32>
  memref.copy %a, %b : memref<?x4xf32> to memref<2x4xf32, strided<[4, 1], offset: ?>>
  %d = memref.dim %a, %n : memref<?x4xf32>
  %r = memref.rank %a : memref<?x4xf32>
  %grown = memref.realloc %g(%n) {alignment = 8} : memref<2xf32> to memref<?xf32>
  %fixed = memref.realloc %g : memref<2xf32> to memref<8xf32>
  %s = memref.alloca_scope -> (f32) {
    memref.alloca_scope.return %x : f32
  }
  memref.alloca_scope {
    %t = memref.alloca() : memref<f32>
  }
  memref.dealloc %a : memref<?x4xf32>
  return
}
func.func @views(%a: memref<?x4xf32>, %bytes: memref<64xi8>, %shape: memref<1xindex>, %n: index) {
  %0 = memref.cast %a : memref<?x4xf32> to memref<*xf32>
  %1 = memref.subview %a[%n, 1] [1, 2] [1, 2] : memref<?x4xf32> to memref<2xf32, strided<[2], offset: ?>>
  %2 = memref.collapse_shape %a [[0, 1]] : memref<?x4xf32> into memref<?xf32>
  %3 = memref.expand_shape %2 [[0, 1]] output_shape [%n, 2] : memref<?xf32> into memref<?x2xf32>
  %4 = memref.reshape %a(%shape) : (memref<?x4xf32>, memref<1xindex>) -> memref<?xf32>
  %5 = memref.reinterpret_cast %0 to offset: [%n], sizes: [2, %n], strides: [%n, 1] : memref<*xf32> to memref<2x?xf32, strided<[?, 1], offset: ?>>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %a : memref<?x4xf32> -> memref<f32>, index, index, index, index, index
  %b1:4 = memref.extract_strided_metadata %2 : memref<?xf32> -> memref<f32>, index, index, index
  %b0:2 = memref.extract_strided_metadata %base : memref<f32> -> memref<f32>, index
  %6 = memref.extract_aligned_pointer_as_index %a : memref<?x4xf32> -> index
  %7 = memref.view %bytes[%n][%n] : memref<64xi8> to memref<?x2xf32>
  %8 = memref.transpose %a (i, j) -> (j, i) : memref<?x4xf32> to memref<4x?xf32, strided<[1, 4]>>
  %9 = memref.assume_alignment %a, 16 : memref<?x4xf32>
  %10 = memref.memory_space_cast %a : memref<?x4xf32> to memref<?x4xf32, 3>
  %11:2 = memref.distinct_objects %a, %bytes : memref<?x4xf32>, memref<64xi8>
  return
}
func.func @effects(%a: memref<8xf32>, %b: memref<8xf32, 1>, %tag: memref<1xi32>, %n: index, %x: f32) {
  %0 = memref.atomic_rmw maximumf %x, %a[%n] : (f32, memref<8xf32>) -> f32
  %1 = memref.generic_atomic_rmw %a[%n] : memref<8xf32> {
  ^bb0(%old: f32):
    %new = arith.mulf %old, %x : f32
    memref.atomic_yield %new : f32
  }
  memref.prefetch %a[%n], write, locality<2>, data : memref<8xf32>
  memref.dma_start %a[%n], %b[%n], %n, %tag[%n] : memref<8xf32>, memref<8xf32, 1>, memref<1xi32>
  memref.dma_start %a[%n], %b[%n], %n, %tag[%n], %n, %n : memref<8xf32>, memref<8xf32, 1>, memref<1xi32>
  memref.dma_wait %tag[%n], %n : memref<1xi32>
  return
}
