// A constant becomes a read-only global, so a write needs a buffer of its own.
func.func @one_hot(%i: index) -> tensor<1000xf32> {
  %one = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<1000xf32>
  %hot = tensor.insert %one into %zeros[%i] : tensor<1000xf32>
  return %hot : tensor<1000xf32>
}
