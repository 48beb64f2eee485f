// A heap buffer that neither the pass nor the program frees is a located error.
// RUN: oneshot-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect \
// RUN:   --buffer-deallocation-pipeline | filecheck %s

!b = memref<4xf32>
func.func private @put(%a: !b, %table: memref<!b>) {
  // expected-error @+1 {{lets the heap buffer of operand 0 escape}}
  memref.store %a, %table[] : memref<!b>
  return
}
func.func @callee_stores_in_local_table() {
  %a = memref.alloc() : !b
  %table = memref.alloca() : memref<!b>
  call @put(%a, %table) : (!b, memref<!b>) -> ()
  return
}

// -----

!b = memref<4xf32>
func.func @table_may_be_local(%c: i1, %external: memref<!b>) {
  %a = memref.alloc() : !b
  %local = memref.alloca() : memref<!b>
  %table = arith.select %c, %local, %external : memref<!b>
  // expected-error @+1 {{lets the heap buffer of operand 0 escape}}
  memref.store %a, %table[] : memref<!b>
  return
}

// -----

!b = memref<4xf32>
func.func private @create_table() -> memref<!b> {
  %a = memref.alloc() : !b
  %table = memref.alloc() : memref<!b>
  // expected-error @+1 {{lets the heap buffer of operand 0 escape}}
  memref.store %a, %table[] : memref<!b>
  return %table : memref<!b>
}
func.func @caller_discards_table() {
  %table = call @create_table() : () -> memref<!b>
  return
}

// -----

!b = memref<4xf32>
func.func @table_in_local_table() {
  %a = memref.alloc() : !b
  %inner = memref.alloca() : memref<!b>
  %outer = memref.alloca() : memref<memref<!b>>
  // expected-error @+1 {{lets the heap buffer of operand 0 escape}}
  memref.store %a, %inner[] : memref<!b>
  memref.store %inner, %outer[] : memref<memref<!b>>
  return
}

// -----

!b = memref<4xf32>
func.func @unrelated_unknown_buffer_is_freed() {
  %a = memref.alloc() : !b
  %table = memref.alloca() : memref<!b>
  // expected-error @+1 {{lets the heap buffer of operand 0 escape}}
  memref.store %a, %table[] : memref<!b>
  "my.use"(%table) : (memref<!b>) -> ()
  %unknown = "my.alloc"() : () -> !b
  memref.dealloc %unknown : !b
  return
}

// -----

!b = memref<4xf32>
func.func private @release(%a: !b) {
  memref.dealloc %a : !b
  return
}
func.func @shared_free_on_one_path(%c: i1) {
  // expected-error @+1 {{may not be freed on every path}}
  %a = memref.alloc() : !b
  %unknown = "my.alloc"() : () -> !b
  call @release(%unknown) : (!b) -> ()
  scf.if %c {
    func.call @release(%a) : (!b) -> ()
  }
  return
}

// -----

!b = memref<4xf32>
func.func private @release(%a: !b) {
  memref.dealloc %a : !b
  return
}
func.func @shared_free_on_one_edge(%c: i1) {
  // expected-error @+1 {{may not be freed on every path}}
  %a = memref.alloc() : !b
  %unknown = "my.alloc"() : () -> !b
  cf.cond_br %c, ^exit(%a : !b), ^exit(%unknown : !b)
^exit(%either: !b):
  call @release(%either) : (!b) -> ()
  return
}

// -----

!b = memref<4xf32>
func.func private @release(%a: !b) {
  memref.dealloc %a : !b
  return
}
// CHECK-LABEL: func.func @shared_free_on_every_path
//       CHECK:   else
//  CHECK-NEXT:     memref.dealloc
//   CHECK-NOT:   memref.dealloc
func.func @shared_free_on_every_path(%c: i1) {
  %a = memref.alloc() : !b
  %unknown = "my.alloc"() : () -> !b
  call @release(%unknown) : (!b) -> ()
  scf.if %c {
    func.call @release(%a) : (!b) -> ()
  } else {
    memref.dealloc %a : !b
  }
  return
}

// -----

!b = memref<4xf32>
// CHECK-LABEL: func.func @external_caller_owns_nested_tables
//   CHECK-NOT:   memref.dealloc
func.func @external_caller_owns_nested_tables() -> memref<memref<!b>> {
  %a = memref.alloc() : !b
  %inner = memref.alloc() : memref<!b>
  %outer = memref.alloc() : memref<memref<!b>>
  memref.store %a, %inner[] : memref<!b>
  memref.store %inner, %outer[] : memref<memref<!b>>
  return %outer : memref<memref<!b>>
}

// -----

!b = memref<4xf32>
// CHECK-LABEL: func.func @free_of_loaded_or_allocated_buffer
//       CHECK:   %[[A:.*]] = memref.alloc()
//       CHECK:   %[[EITHER:.*]] = arith.select
//       CHECK:   arith.cmpi eq
//       CHECK:   %[[IS_LOADED:.*]] = arith.xori
//  CHECK-NEXT:   scf.if %[[IS_LOADED]]
//  CHECK-NEXT:     memref.dealloc %[[EITHER]]
//  CHECK-NEXT:   }
//  CHECK-NEXT:   memref.dealloc %[[A]]
func.func @free_of_loaded_or_allocated_buffer(%c: i1) {
  %a = memref.alloc() : !b
  %table = memref.get_global @table : memref<!b>
  %loaded = memref.load %table[] : memref<!b>
  %either = arith.select %c, %a, %loaded : !b
  memref.dealloc %either : !b
  return
}
memref.global @table : memref<!b>
