func.func @update(%x: f32, %y: f32, %i: index, %j: index) -> (tensor<1024xf32>, f32) {
  %old = tensor.splat %x : tensor<1024xf32>
  %new = tensor.insert %y into %old[%i] : tensor<1024xf32>
  %e = tensor.extract %old[%j] : tensor<1024xf32>
  return %new, %e : tensor<1024xf32>, f32
}
