// `%old` is a value, so the store must not change it. MLIR 22 lets it share
// the global's memory, and returns the new element. oneshot copies, and warns.
ml_program.global private mutable @state(dense<1.0> : tensor<4xf32>) : tensor<4xf32>

func.func @exchange(%new: tensor<4xf32>, %i: index) -> f32 {
  %old = ml_program.global_load @state : tensor<4xf32>
  ml_program.global_store @state = %new : tensor<4xf32>
  %e = tensor.extract %old[%i] : tensor<4xf32>
  return %e : f32
}
