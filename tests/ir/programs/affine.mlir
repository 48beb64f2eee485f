func.func @maps(%i: index, %n: index) {
  %0 = affine.apply affine_map<(i)[n] -> (i * 4 + n floordiv 2 - 1)>(%i)[%n]
  %1 = affine.min affine_map<(i)[n] -> (16, n - i)>(%i)[%n] {note}
  %2 = affine.max affine_map<()[n] -> (0, n ceildiv 3, -n mod 5)>()[%n]
  %3:3 = affine.delinearize_index %i into (4, %n) : index, index, index
  %4 = affine.linearize_index disjoint [%i, %n] by (4, %n) : index
  %5 = affine.linearize_index [%i, %n] by (8) : index
  return
}
func.func @loops(%m: memref<?x?xf32>, %n: index, %x: f32) -> f32 {
  affine.for %i = 0 to %n step 2 {
    affine.for %j = max affine_map<(i) -> (0, i - 4)>(%i) to min affine_map<(i)[n] -> (n, i + 4)>(%i)[%n] {
      %v = affine.load %m[%i + 1, %j * 2 + symbol(%n)] : memref<?x?xf32>
      affine.store %v, %m[%j, %j] : memref<?x?xf32>
      %w = affine.vector_load %m[%i, 0] : memref<?x?xf32>, vector<4xf32>
      affine.vector_store %w, %m[%j, %i] : memref<?x?xf32>, vector<4xf32>
    }
    affine.if affine_set<(i)[n] : (i - 2 >= 0, n - i == 0)>(%i)[%n] {
      affine.store %x, %m[0, 0] : memref<?x?xf32>
    }
  } {unrolled}
  %sum = affine.for %i = -3 to affine_map<()[n] -> (n + 1)>()[%n] iter_args(%a = %x) -> f32 {
    %b = affine.if affine_set<(i) : (i >= 0)>(%i) -> f32 {
      affine.yield %a : f32
    } else {
      affine.yield %x : f32
    }
    affine.yield %b : f32
  }
  affine.parallel (%i, %j) = (0, max(0, symbol(%n) - 8)) to (min(%n, 9), symbol(%n)) step (1, 4) {
  }
  %most = affine.parallel (%i) = (0) to (8) reduce ("maximumf") -> f32 {
    affine.yield %x : f32
  }
  return %sum : f32
}
