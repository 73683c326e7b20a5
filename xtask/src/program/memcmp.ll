; ModuleID = 'memcmp'
; The linker detects textual LLVM IR by the ModuleID line above.
;
; Optimized for 32-byte addresses. The default builtin searches for the first byte that differs, so its cost
; depends on the addresses. This one compares four words, and calls the runtime for other lengths.
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "bpfel"

define i32 @memcmp(ptr %a, ptr %b, i64 %length) inlinehint nounwind "no-builtins" {
start:
  %result = alloca i32
  %is.address = icmp eq i64 %length, 32
  br i1 %is.address, label %word, label %other

word:
  %offset = phi i64 [ 0, %start ], [ %next, %same ]
  %a.at = getelementptr i8, ptr %a, i64 %offset
  %b.at = getelementptr i8, ptr %b, i64 %offset
  %x = load i64, ptr %a.at, align 1
  %y = load i64, ptr %b.at, align 1
  %is.same = icmp eq i64 %x, %y
  br i1 %is.same, label %same, label %different

same:
  %next = add i64 %offset, 8
  %is.last = icmp eq i64 %next, 32
  br i1 %is.last, label %equal, label %word

equal:
  ret i32 0

different:
  %x.big = call i64 @llvm.bswap.i64(i64 %x)
  %y.big = call i64 @llvm.bswap.i64(i64 %y)
  %is.less = icmp ult i64 %x.big, %y.big
  %order = select i1 %is.less, i32 -1, i32 1
  ret i32 %order

other:
  ; A system call is identified by its Murmur3 hash; this is sol_memcmp_.
  call void inttoptr (i64 1608310321 to ptr)(ptr %a, ptr %b, i64 %length, ptr %result)
  %comparison = load i32, ptr %result
  ret i32 %comparison
}
