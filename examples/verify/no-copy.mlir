// A wrong bufferization of ../update.mlir: it leaves out the copy.
!b = memref<1024xf32>
func.func @update(%x: f32, %y: f32, %i: index, %j: index) -> (!b, f32) {
  %b = memref.alloc() : !b
  linalg.fill ins(%x : f32) outs(%b : !b)
  memref.store %y, %b[%i] : !b
  %e = memref.load %b[%j] : !b
  return %b, %e : !b, f32
}
