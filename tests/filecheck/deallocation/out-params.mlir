// A pass that adds allocations after deallocation frees them too.
// RUN: oneshot-opt %s --split-input-file --buffer-deallocation-pipeline \
// RUN:   --buffer-results-to-out-params | filecheck %s

// Deallocation has nothing to free here, so the IR does not show that it has run.
// CHECK-LABEL: func.func private @create
//       CHECK:   %[[A:.*]] = memref.alloc()
//       CHECK:   memref.copy %[[A]], %arg0
//  CHECK-NEXT:   memref.dealloc %[[A]]
func.func private @create() -> memref<4xf32> {
  %a = memref.alloc() : memref<4xf32>
  return %a : memref<4xf32>
}
func.func @forward() -> memref<4xf32> {
  %a = call @create() : () -> memref<4xf32>
  return %a : memref<4xf32>
}

// -----

// CHECK-LABEL: func.func private @create_beside_manual_buffer
//       CHECK:   memref.copy %[[A:.*]], %arg0
//  CHECK-NEXT:   memref.dealloc %[[A]]
func.func private @create_beside_manual_buffer() -> memref<4xf32> {
  %a = memref.alloc() : memref<4xf32>
  return %a : memref<4xf32>
}
func.func private @take(memref<4xf32>)
// CHECK-LABEL: func.func @discard
//       CHECK:   call @create_beside_manual_buffer(%[[RESULT:.*]]) :
//  CHECK-NEXT:   memref.dealloc %[[RESULT]]
func.func @discard() {
  %manual = memref.alloc() {bufferization.manual_deallocation} : memref<4xf32>
  call @take(%manual) : (memref<4xf32>) -> ()
  %a = call @create_beside_manual_buffer() : () -> memref<4xf32>
  return
}
