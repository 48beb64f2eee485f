// Needs models.json, which says what the `accel` ops do to their operands.
func.func private @total(%tile: !accel.tile<64>) -> f32 {
  %sum = "accel.sum"(%tile) : (!accel.tile<64>) -> f32
  return %sum : f32
}

func.func @normalize(%t: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %tile = "accel.load_tile"(%t) : (tensor<64xf32>) -> !accel.tile<64>
  %sum = call @total(%tile) : (!accel.tile<64>) -> f32
  // `%t` is returned too, so this needs a new buffer, but none of the old contents.
  %scaled = accel.scale %t by %sum into %t : tensor<64xf32>, f32, tensor<64xf32>
  return %scaled, %t : tensor<64xf32>, tensor<64xf32>
}
