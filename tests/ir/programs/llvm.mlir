llvm.mlir.global internal constant @text("hi\0A\00") {addr_space = 0 : i32}
llvm.mlir.global private constant @table(dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>) {alignment = 64 : i64} : !llvm.array<2 x array<2 x i32>>
llvm.mlir.global external @outside() : f32
llvm.mlir.global weak thread_local unnamed_addr @counter(7 : i64) : i64
llvm.mlir.global private @computed() : !llvm.array<4 x f32> {
  %0 = llvm.mlir.undef : !llvm.array<4 x f32>
  llvm.return %0 : !llvm.array<4 x f32>
}
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @free(!llvm.ptr {llvm.noalias}) attributes {sym_visibility = "private"}
llvm.func internal fastcc @twice(%a: i32 {llvm.noundef}) -> (i32 {llvm.noundef}) attributes {no_inline} {
  %0 = llvm.add %a, %a overflow<nsw, nuw> : i32
  llvm.return %0 : i32
}
llvm.func @integers(%a: i64, %b: i64, %c: i1) -> i64 {
  %k = llvm.mlir.constant(3 : index) : i64
  %0 = llvm.sub %a, %b : i64
  %1 = llvm.mul %a, %b overflow<nsw> : i64
  %2 = llvm.sdiv exact %a, %b : i64
  %3 = llvm.udiv %a, %b : i64
  %4 = llvm.srem %a, %b : i64
  %5 = llvm.urem %a, %b : i64
  %6 = llvm.and %a, %b : i64
  %7 = llvm.or disjoint %a, %b : i64
  %8 = llvm.xor %a, %b : i64
  %9 = llvm.shl %a, %b : i64
  %10 = llvm.lshr %a, %b : i64
  %11 = llvm.ashr %a, %b : i64
  %12 = llvm.icmp "slt" %a, %b : i64
  %13 = llvm.select %c, %a, %b : i1, i64
  %14 = llvm.trunc %a overflow<nsw> : i64 to i32
  %15 = llvm.sext %14 : i32 to i64
  %16 = llvm.zext nneg %14 : i32 to i64
  %17 = llvm.intr.smax(%a, %b) : (i64, i64) -> i64
  %18 = "llvm.intr.ctlz"(%a) <{is_zero_poison = false}> : (i64) -> i64
  %19 = llvm.freeze %a : i64
  llvm.cond_br %12, ^left(%a : i64), ^right
^left(%x: i64):
  llvm.switch %x : i64, ^right [
    1: ^left(%b : i64),
    5: ^never
  ]
^never:
  llvm.unreachable
^right:
  llvm.br ^left(%k : i64)
}
llvm.func @floats(%a: f32, %v: vector<4xf32>, %i: i32) {
  %0 = llvm.fadd %a, %a {fastmathFlags = #llvm.fastmath<fast>} : f32
  %1 = llvm.fsub %a, %a : f32
  %2 = llvm.fmul %v, %v : vector<4xf32>
  %3 = llvm.fdiv %a, %a : f32
  %4 = llvm.frem %a, %a : f32
  %5 = llvm.fneg %a : f32
  %6 = llvm.fcmp "_true" %v, %v : vector<4xf32>
  %7 = llvm.fpext %a : f32 to f64
  %8 = llvm.fptrunc %a : f32 to f16
  %9 = llvm.fptosi %a : f32 to i8
  %10 = llvm.fptoui %a : f32 to i8
  %11 = llvm.sitofp %i : i32 to f32
  %12 = llvm.uitofp %i : i32 to f32
  %13 = llvm.bitcast %i : i32 to f32
  %14 = llvm.intr.sqrt(%a) : (f32) -> f32
  %15 = llvm.intr.fma(%a, %a, %a) : (f32, f32, f32) -> f32
  %16 = llvm.extractelement %v[%i : i32] : vector<4xf32>
  %17 = llvm.insertelement %a, %v[%i : i32] : vector<4xf32>
  %18 = llvm.shufflevector %v, %v [0, 7] : vector<4xf32>
  %19 = llvm.intr.powi(%a, %i) : (f32, i32) -> f32
  llvm.return
}
llvm.func @memory(%p: !llvm.ptr, %n: i64, %x: i32) {
  %0 = llvm.alloca %n x !llvm.struct<(ptr, array<2 x i64>)> {alignment = 16 : i64} : (i64) -> !llvm.ptr
  %1 = llvm.getelementptr inbounds|nuw %0[%n, 1, 0] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.struct<(ptr, array<2 x i64>)>
  %2 = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, f32
  %3 = llvm.load %0 : !llvm.ptr -> !llvm.struct<(!llvm.ptr, array<2 x i64>)>
  %4 = llvm.extractvalue %3[1, 0] : !llvm.struct<(ptr, array<2 x i64>)>
  %5 = llvm.insertvalue %p, %3[0] : !llvm.struct<(ptr, array<2 x i64>)>
  llvm.store volatile %4, %1 {alignment = 8 : i64} : i64, !llvm.ptr
  %6 = llvm.ptrtoint %p : !llvm.ptr to i64
  %7 = llvm.inttoptr %6 : i64 to !llvm.ptr
  %8 = llvm.addrspacecast %p : !llvm.ptr to !llvm.ptr<1>
  %9 = llvm.mlir.zero : !llvm.ptr
  %10 = llvm.mlir.poison : i32
  %11 = llvm.mlir.addressof @text : !llvm.ptr
  %12 = llvm.call @printf(%11, %n) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i64) -> i32
  %13 = llvm.call fastcc tail @twice(%x) : (i32 {llvm.noundef}) -> i32
  llvm.call %p(%x) : !llvm.ptr, (i32) -> ()
  "llvm.intr.memcpy"(%p, %0, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %14 = llvm.intr.stacksave : !llvm.ptr
  llvm.intr.stackrestore %14 : !llvm.ptr
  %15 = llvm.atomicrmw add %p, %x acq_rel : !llvm.ptr, i32
  %16 = llvm.cmpxchg %p, %x, %x acq_rel monotonic : !llvm.ptr, i32
  %17 = llvm.load %p atomic monotonic {alignment = 4 : i64} : !llvm.ptr -> i32
  llvm.return
}
llvm.func @intrinsics(%x: f32, %i: i32, %b: i8, %p: !llvm.ptr) {
  %1 = llvm.intr.acos(%x) : (f32) -> f32
  %2 = llvm.intr.asin(%x) : (f32) -> f32
  %3 = llvm.intr.atan(%x) : (f32) -> f32
  %4 = llvm.intr.ceil(%x) : (f32) -> f32
  %5 = llvm.intr.cos(%x) : (f32) -> f32
  %6 = llvm.intr.cosh(%x) : (f32) -> f32
  %7 = llvm.intr.exp(%x) : (f32) -> f32
  %8 = llvm.intr.exp10(%x) : (f32) -> f32
  %9 = llvm.intr.exp2(%x) : (f32) -> f32
  %10 = llvm.intr.fabs(%x) : (f32) -> f32
  %11 = llvm.intr.floor(%x) : (f32) -> f32
  %12 = llvm.intr.log(%x) : (f32) -> f32
  %13 = llvm.intr.log10(%x) : (f32) -> f32
  %14 = llvm.intr.log2(%x) : (f32) -> f32
  %15 = llvm.intr.nearbyint(%x) : (f32) -> f32
  %16 = llvm.intr.rint(%x) : (f32) -> f32
  %17 = llvm.intr.round(%x) : (f32) -> f32
  %18 = llvm.intr.roundeven(%x) : (f32) -> f32
  %19 = llvm.intr.sin(%x) : (f32) -> f32
  %20 = llvm.intr.sinh(%x) : (f32) -> f32
  %21 = llvm.intr.tan(%x) : (f32) -> f32
  %22 = llvm.intr.tanh(%x) : (f32) -> f32
  %23 = llvm.intr.trunc(%x) : (f32) -> f32
  %24 = llvm.intr.atan2(%x, %x) : (f32, f32) -> f32
  %25 = llvm.intr.copysign(%x, %x) : (f32, f32) -> f32
  %26 = llvm.intr.maximum(%x, %x) : (f32, f32) -> f32
  %27 = llvm.intr.maxnum(%x, %x) : (f32, f32) -> f32
  %28 = llvm.intr.minimum(%x, %x) : (f32, f32) -> f32
  %29 = llvm.intr.minnum(%x, %x) : (f32, f32) -> f32
  %30 = llvm.intr.pow(%x, %x) : (f32, f32) -> f32
  %31 = llvm.intr.fmuladd(%x, %x, %x) : (f32, f32, f32) -> f32
  %32 = llvm.intr.bitreverse(%i) : (i32) -> i32
  %33 = llvm.intr.bswap(%i) : (i32) -> i32
  %34 = llvm.intr.ctpop(%i) : (i32) -> i32
  %35 = llvm.intr.smin(%i, %i) : (i32, i32) -> i32
  %36 = llvm.intr.umax(%i, %i) : (i32, i32) -> i32
  %37 = llvm.intr.umin(%i, %i) : (i32, i32) -> i32
  %38 = llvm.intr.fshl(%i, %i, %i) : (i32, i32, i32) -> i32
  %39 = llvm.intr.fshr(%i, %i, %i) : (i32, i32, i32) -> i32
  %40 = "llvm.intr.cttz"(%i) <{is_zero_poison = true}> : (i32) -> i32
  %41 = "llvm.intr.abs"(%i) <{is_int_min_poison = true}> : (i32) -> i32
  "llvm.intr.memmove"(%p, %p, %i) <{isVolatile = true}> : (!llvm.ptr, !llvm.ptr, i32) -> ()
  "llvm.intr.memset"(%p, %b, %i) <{isVolatile = true}> : (!llvm.ptr, i8, i32) -> ()
  llvm.return
}
