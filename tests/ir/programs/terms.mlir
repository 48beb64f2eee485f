#origin = loc("model.py":12:4)
#shift = affine_map<(i)[n] -> (i + n)>
!row = tensor<4xf32, "encoding">
func.func private @types(i1, si8, ui64, i129, index, none, bf16, tf32, f80, f8E4M3FN, complex<i8>, tuple<>, tuple<i1, !row>, vector<f32>, vector<2x[4]xi8>, tensor<0x?xvector<2xf16>>, tensor<*xcomplex<f64>>, memref<4xf32, #shift, "space">, memref<*xmemref<f32>, 2>, memref<2xf32, affine_map<(i) -> (i)>, 0>, (i1) -> (() -> ()), !my.type<"a>", [1 -> 2]>)
func.func @attributes(%a: f32 loc("argument"(#origin))) {
  "my.numbers"() {a = 0x7FC00000 : f32, b = -0.0, c = 1.0e-45 : f32, d = 0.1 : f16, e = 3.14159265358979, f = 16777216.0 : f32, g = 0xFF : ui8, h = -128 : i8, i = [1, 2.0, 3 : i32], j = 340282366920938463463374607431768211455 : ui128} : () -> () loc(#origin)
  "my.names"() {a = "tab\t quote\" \C3\A9 é", b = @outer::@"in ner", "odd key" = unit, d = {z, a = {}}, e = !row, f = #my.attr<"body">} : () -> () loc(unknown)
  "my.arrays"() {a = array<i8: 1, -2>, b = array<i1: true>, c = array<f32: 1.5>, d = array<i64>, e = strided<[?, 1], offset: 3>, f = affine_set<(i) : (i mod 2 == 0, 4 >= i)>} : () -> () loc(callsite("inner" at "outer.py":3:1 to :9))
  "my.dense"() {a = dense<[[1, 1], [1, 1]]> : tensor<2x2xi8>, b = dense<"0x0000803F00000040"> : tensor<2xf32>, c = dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>, d = dense<[true, false]> : vector<2xi1>, e = dense<> : tensor<0xf32>, f = dense<["a", "b"]> : tensor<2x!my.string>, g = dense_resource<blob> : tensor<2xi32>} : () -> () loc(fused<"pass">["one", #origin])
  %0:2 = "my.regions"(%a) <{stored = 1}> ({
  }, {
  ^entry(%b: f32 loc("inner")):
    "my.jump"(%b)[^exit] : (f32) -> ()
  ^exit:
    "my.end"() : () -> ()
  }) : (f32) -> (i1, i1) loc(#later)
  return
}
#later = loc("model.py":20:1 to 21:7)
{-#
  dialect_resources: {
    builtin: {
      blob: "0x040000000100000002000000"
    }
  }
#-}
