// With `function_boundary_type_conversion` set to `identity-layout-map`,
// `@first` takes only contiguous buffers, so the column is copied for the
// call. With the default layout, it is passed as a view.
func.func private @first(%v: tensor<128xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %e = tensor.extract %v[%c0] : tensor<128xf32>
  return %e : f32
}

func.func @top_of_column(%m: tensor<128x128xf32>) -> f32 {
  %column = tensor.extract_slice %m[0, 5] [128, 1] [1, 1] : tensor<128x128xf32> to tensor<128xf32>
  %e = call @first(%column) : (tensor<128xf32>) -> f32
  return %e : f32
}
