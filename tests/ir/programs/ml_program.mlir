ml_program.global private @weights(dense<4> : tensor<4xi32>) : tensor<?xi32>
ml_program.global public mutable @"2 state" : tensor<4xf32>
ml_program.global private @supplied(#ml_program.extern : tensor<4xi32>) : tensor<4xi32>
ml_program.global private mutable @also_supplied(#ml_program.extern : i64) : i64 {note}
ml_program.func private @outside(i32) -> i32
ml_program.func @step() -> tensor<4xf32> {
  %0 = ml_program.global_load_const @weights : tensor<?xi32>
  %1 = ml_program.global_load @"2 state" : tensor<4xf32>
  ml_program.global_store @"2 state" = %1 : tensor<4xf32>
  ml_program.return %1 : tensor<4xf32>
}
ml_program.subgraph @graph() -> i64 {
  %stored = ml_program.global_store_graph @also_supplied = %value ordering(%start, %loaded -> !ml_program.token) : i64
  %value, %loaded = ml_program.global_load_graph @also_supplied ordering(() -> !ml_program.token) : i64
  %start = ml_program.token
  ml_program.output %value : i64
}
