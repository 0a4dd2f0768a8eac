//! Shadow frames, as a debug build has them. They lie where most other accesses go, and so those often hit their slots.

use patchpoint_optimizer::wasm::Type;

use super::{Writer, canonical};

impl Writer<'_> {
    /// Makes the function's frame, and may let its callees have theirs below.
    pub(super) fn frame(&mut self) -> String {
        let base = format!("(i32.sub (global.get $stack) (i32.const {}))", 8 * (1 + self.below(5)));
        let base = if self.one_in(6) { format!("(i32.and {base} (i32.const -16))") } else { base };
        let first = if self.one_in(4) { "" } else { "(i32.store offset=28 (local.get $frame) (i32.const 3))" };
        format!("(local.set $frame {base}) {first}\n")
    }

    pub(super) fn frame_statement(&mut self, ty: Type) -> String {
        match self.below(40) {
            // The frames of later calls move, sometimes to where only their lower slots are in bounds.
            0 => format!("(global.set $stack (i32.const {}))", [40, 44, 56, 64, 72, 100, 65548][self.below(7)]),
            1 => "(global.set $stack (i32.add (local.get $frame) (i32.const 40)))".into(),
            2 | 3 => {
                let (shift, offset) = (self.below(12), self.below(20));
                let address = format!("(i32.sub (local.get $frame) (i32.const {shift}))");
                format!("(i32.store16 offset={offset} {address} {})", self.expression(Type::I32, 1))
            }
            // Through a pointer that was itself in the frame, to about the frame's last byte.
            4..8 => {
                let address = format!("(i32.add (local.get $frame) (i32.and {} (i32.const 35)))", self.slot(Type::I32));
                format!("(i32.store8 {address} {})", self.expression(Type::I32, 1))
            }
            _ => format!("({ty}.store {} {})", self.slot_place(ty), canonical(ty, &self.expression(ty, 2))),
        }
    }

    pub(super) fn slot(&mut self, ty: Type) -> String {
        let narrow = if ty == Type::I32 && self.one_in(10) { ["8_u", "16_s"][self.below(2)] } else { "" };
        format!("({ty}.load{narrow} {})", self.slot_place(ty))
    }

    /// Each type has its own slots, but now and then takes those of another.
    fn slot_place(&mut self, ty: Type) -> String {
        let offset = match ty {
            _ if self.one_in(12) => self.below(29),
            Type::I32 => [0, 4, 24, 28][self.below(4)],
            Type::I64 => 8,
            _ => 16,
        };
        format!("offset={offset} (local.get $frame)")
    }
}
