module @outer attributes {my.note = 1} {
  func.func private @declared(f32 {a.b = 1}, tensor<?xf32>) -> (i32 {c.d}, f32) attributes {no_inline}
  func.func @calls(%x: f32, %t: tensor<?xf32>) -> i32 {
    %0:2 = call @declared(%x, %t) : (f32, tensor<?xf32>) -> (i32, f32)
    %f = constant @calls : (f32, tensor<?xf32>) -> i32
    %1 = call_indirect %f(%0#1, %t) : (f32, tensor<?xf32>) -> i32
    %2 = builtin.unrealized_conversion_cast %1 : i32 to si32
    return %1 : i32
  }
  func.func @blocks(%c: i1, %a: i32) {
    cf.assert %c, "must hold"
    cf.cond_br %c weights([1, 9]), ^twice(%a : i32), ^twice(%a : i32)
  ^twice(%b: i32):
    cf.switch %b : i32, [default: ^end, 4: ^twice(%a : i32), -1: ^end]
  ^unreached:
    cf.br ^end
  ^end:
    return
  }
  func.func @structured(%c: i1, %n: index, %a: i32, %t: tensor<8xf32>, %x: f32) {
    %0 = scf.for %i = %n to %n step %n iter_args(%u = %t) -> tensor<8xf32> {
      scf.yield %u : tensor<8xf32>
    } {peeled}
    scf.for unsigned %i = %a to %a step %a : i32 {
    }
    %1 = scf.if %c -> f32 {
      scf.yield %x : f32
    } else {
      scf.yield %x : f32
    }
    scf.if %c {
    }
    %2 = scf.while (%k = %a) : (i32) -> f32 {
      scf.condition(%c) %x : f32
    } do {
    ^body(%y: f32):
      scf.yield %a : i32
    }
    %3 = scf.index_switch %n -> i32
    case 2 {
      scf.yield %a : i32
    }
    default {
      scf.yield %a : i32
    }
    scf.index_switch %n
    case 0 {
      scf.yield
    }
    default {
    }
    %4 = scf.execute_region -> i32 no_inline {
      cf.br ^next
    ^next:
      scf.yield %a : i32
    }
    %5 = scf.forall (%i) in (8) shared_outs(%o = %t) -> tensor<8xf32> {
      %s = tensor.extract_slice %o[%i] [1] [1] : tensor<8xf32> to tensor<1xf32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %s into %o[%i] [1] [1] : tensor<1xf32> into tensor<8xf32>
      }
    } {mapping = [#gpu.thread<x>]}
    scf.forall (%i, %j) = (1, %n) to (%n, 9) step (2, %n) {
    }
    %6 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x) -> f32 {
      scf.reduce(%x : f32) {
      ^combine(%l: f32, %r: f32):
        scf.reduce.return %l : f32
      }
    }
    scf.parallel (%i) = (%n) to (%n) step (%n) {
    }
    return
  }
  module {
  }
}
