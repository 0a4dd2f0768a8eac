;; An imported global is reached through a pointer.
;; run: all
(module
  (import "host" "global" (global $imported (mut i32)))
  (global $own (mut i32) (i32.const 0))
  (func $f (result i32)
    (global.set $own (i32.add (global.get $own) (global.get $imported)))
    (global.get $own)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov eax, [r15+0x58]
   8  mov rcx, [r15+0x50]
   c  mov ecx, [rcx]
   e  add eax, ecx
  10  mov [r15+0x58], rax
  14  pop rbp
  15  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr w0, [x28, #0x58]
   c  ldr x1, [x28, #0x50]
  10  ldr w1, [x1]
  14  add w0, w0, w1
  18  str x0, [x28, #0x58]
  1c  ldp x29, x30, [sp], #0x10
  20  ret
;)
