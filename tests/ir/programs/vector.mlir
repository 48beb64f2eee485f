#matmul = {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}
func.func @transfers(%t: tensor<?x?xf32>, %m: memref<8x8xf32>, %s: tensor<f32>, %rows: memref<4xvector<2xf32>>, %i: index, %x: f32, %pair: vector<2xf32>) {
  %mask = vector.create_mask %i, %i : vector<4x2xi1>
  %line = vector.constant_mask [3] : vector<4xi1>
  %steps = vector.step : vector<4xindex>
  %0 = vector.transfer_read %t[%i, %i], %x : tensor<?x?xf32>, vector<4xf32>
  %1 = vector.transfer_read %m[%i, %i], %x, %mask {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (j, i)>} : memref<8x8xf32>, vector<2x4xf32>
  %2 = vector.transfer_read %m[%i, %i], %x, %line {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (0, i)>} : memref<8x8xf32>, vector<2x4xf32>
  %3 = vector.transfer_read %s[], %x : tensor<f32>, vector<f32>
  %4 = vector.transfer_read %s[], %x {permutation_map = affine_map<() -> (0)>} : tensor<f32>, vector<1xf32>
  %5 = vector.transfer_read %rows[%i], %pair : memref<4xvector<2xf32>>, vector<3x2xf32>
  %6 = vector.transfer_write %0, %t[%i, %i], %line : vector<4xf32>, tensor<?x?xf32>
  vector.transfer_write %1, %m[%i, %i] {in_bounds = [true, true]} : vector<2x4xf32>, memref<8x8xf32>
  %7 = vector.mask %line { vector.transfer_read %t[%i, %i], %x : tensor<?x?xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  %gathered = vector.gather %t[%i, %i][%steps], %line, %0 : tensor<?x?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.mask %line { vector.transfer_write %0, %m[%i, %i] : vector<4xf32>, memref<8x8xf32> } : vector<4xi1>
  %8 = vector.mask %line { vector.yield %0 : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  vector.mask %line { } : vector<4xi1>
  %9 = vector.scatter %t[%i, %i][%steps], %line, %0 : tensor<?x?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> -> tensor<?x?xf32>
  vector.scatter %m[%i, %i][%steps], %line, %0 : memref<8x8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
  %10 = vector.load %m[%i, %i] {alignment = 4} : memref<8x8xf32>, vector<4xf32>
  vector.store %10, %m[%i, %i] {nontemporal = true} : memref<8x8xf32>, vector<4xf32>
  %11 = vector.maskedload %m[%i, %i], %line, %0 : memref<8x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i, %i], %line, %0 : memref<8x8xf32>, vector<4xi1>, vector<4xf32>
  %12 = vector.expandload %m[%i, %i], %line, %0 : memref<8x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.compressstore %m[%i, %i], %line, %0 : memref<8x8xf32>, vector<4xi1>, vector<4xf32>
  %13 = vector.type_cast %m : memref<8x8xf32> to memref<vector<8x8xf32>>
  return
}
func.func @values(%a: vector<4xf32>, %b: vector<2x4xf32>, %c: vector<2x2xf32>, %s: vector<[4]xf32>, %i: index, %x: f32) {
  %0 = vector.broadcast %x : f32 to vector<4x2xf32>
  %1 = vector.contract #matmul %b, %0, %c {note} : vector<2x4xf32>, vector<4x2xf32> into vector<2x2xf32>
  %2 = vector.outerproduct %a, %a : vector<4xf32>, vector<4xf32>
  %3 = vector.outerproduct %a, %x, %a {kind = #vector.kind<maxnumf>} : vector<4xf32>, f32
  %4 = vector.outerproduct %a, %a, %2 : vector<4xf32>, vector<4xf32>
  %5 = vector.reduction <add>, %a, %x fastmath<reassoc> : vector<4xf32> into f32
  %6 = vector.multi_reduction <mul>, %b, %a [0] : vector<2x4xf32> to vector<4xf32>
  %7:2 = vector.scan <add>, %b, %a {inclusive = true, reduction_dim = 0} : vector<2x4xf32>, vector<4xf32>
  %8 = vector.shuffle %a, %a [7, 0, -1] : vector<4xf32>, vector<4xf32>
  %9 = vector.interleave %a, %a : vector<4xf32> -> vector<8xf32>
  %10:2 = vector.deinterleave %a : vector<4xf32> -> vector<2xf32>
  %11 = vector.extract %b[1, %i] : f32 from vector<2x4xf32>
  %12 = vector.insert %a, %b [1] : vector<4xf32> into vector<2x4xf32>
  %13 = vector.extract_strided_slice %b {offsets = [0, 1], sizes = [2, 2], strides = [1, 1]} : vector<2x4xf32> to vector<2x2xf32>
  %14 = vector.insert_strided_slice %c, %b {offsets = [0, 2], strides = [1, 1]} : vector<2x2xf32> into vector<2x4xf32>
  %15 = vector.scalable.extract %s[0] : vector<4xf32> from vector<[4]xf32>
  %16 = vector.scalable.insert %a, %s[0] : vector<4xf32> into vector<[4]xf32>
  %17 = vector.from_elements %x, %x : vector<2xf32>
  %18:2 = vector.to_elements %17 : vector<2xf32>
  %19 = vector.transpose %b, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %20 = vector.shape_cast %c : vector<2x2xf32> to vector<4xf32>
  %21 = vector.bitcast %a : vector<4xf32> to vector<2xi64>
  %22 = vector.fma %a, %a, %a : vector<4xf32>
  %23 = vector.vscale
  vector.print %a : vector<4xf32>
  vector.print %x : f32 punctuation <comma>
  vector.print str "done\n"
  vector.print
  return
}
