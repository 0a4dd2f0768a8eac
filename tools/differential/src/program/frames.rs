//! Shadow frames, as a debug build has them. They lie where most other accesses go, and so those often hit their slots.

use patchpoint_optimizer::wasm::Type;

use super::{Writer, canonical};

impl Writer<'_> {
    /// Makes the function's frame, and mostly stores to its top first, as a prologue does.
    pub(super) fn frame(&mut self) -> String {
        let base = format!("(i32.sub (global.get $stack) (i32.const {}))", 8 * (1 + self.below(5)));
        let base = if self.one_in(6) { format!("(i32.and {base} (i32.const -16))") } else { base };
        let first = if self.one_in(4) { "" } else { "(i32.store offset=28 (local.get $frame) (i32.const 3))" };
        format!("(local.set $frame {base}) {first}\n")
    }

    /// A loop that does little but use the frame, so that keeping its slots in variables pays.
    pub(super) fn frame_loop(&mut self, depth: usize) -> String {
        let mut body = String::new();
        for _ in 0..3 + self.below(6) {
            let ty = [Type::I32, Type::I32, Type::I32, Type::I64][self.below(4)];
            let (place, left, right) = (self.slot_place(ty), self.slot(ty), self.slot(ty));
            let update = format!("({ty}.store {place} ({ty}.add {left} ({ty}.rotl {right} ({ty}.const 3))))");
            let (condition, any) = (format!("(i32.and {} (i32.const 5))", self.slot(Type::I32)), self.ty());
            body += &match self.below(11) {
                0 => format!("(if (i32.eqz {condition}) (then {}))", self.statement(0)),
                1 => format!("(if {condition} (then {update}) (else {}))", self.frame_statement(any, 0)),
                2 | 3 => self.stray_store(),
                9 | 10 => self.through_slot(),
                4 if depth > 1 => self.frame_loop(depth - 1),
                _ => update,
            };
        }
        format!("(loop {body} (br_if 0 {}))", self.again())
    }

    /// Accesses by a pointer that is kept in a slot, and that may point at that very slot: two stores in a row, or `*p++`.
    fn through_slot(&mut self) -> String {
        let pointer = "(i32.and (i32.load offset=4 (local.get $frame)) (i32.const 255))";
        let start = format!(
            "(i32.add (local.get $frame) (i32.and (global.get $fuel) (i32.const {})))",
            [4, 36, 63][self.below(3)]
        );
        let (set, exact) =
            (format!("(i32.store offset=4 (local.get $frame) {start})"), "(i32.load offset=4 (local.get $frame))");
        let (first, second) = (self.slot(Type::I32), self.slot(Type::I32));
        match self.below(3) {
            0 => format!(
                "(local.set $a {pointer}) (i32.store8 (local.get $a) {first}) (i32.store8 offset=1 (local.get $a) {second})"
            ),
            1 => format!("{set} (i32.store8 {exact} {first}) (i32.store8 offset=1 {exact} {second})"),
            _ => format!(
                "(local.set $b (local.get $c)) (local.set $c (i32.add (local.get $c) (i32.const {}))) \
                 (i32.store (local.get $frame) (i32.add (i32.load8_u (local.get $b)) {}))",
                1 + self.below(2),
                if self.one_in(4) { "(local.get $b)" } else { &first }
            ),
        }
    }

    /// Through a pointer that no pass can know, to one of the frame's ends.
    fn stray_store(&mut self) -> String {
        let (distance, offset) = ([-2, 2, 26, 29, 30][self.below(5)], self.below(3) / 2);
        let step = format!("(i32.add (i32.and (global.get $fuel) (i32.const 3)) (i32.const {distance}))");
        format!("(i32.store8 offset={offset} (i32.add (local.get $frame) {step}) {})", self.slot(Type::I32))
    }

    pub(super) fn frame_statement(&mut self, ty: Type, depth: usize) -> String {
        match self.below(40) {
            // The frames of later calls move, sometimes to where only their lower slots are in bounds.
            0 => format!("(global.set $stack (i32.const {}))", [40, 44, 56, 64, 72, 100, 65548][self.below(7)]),
            1 => "(global.set $stack (i32.add (local.get $frame) (i32.const 40)))".into(),
            2 | 3 => {
                let (shift, offset) = (self.below(12), self.below(20));
                let address = format!("(i32.sub (local.get $frame) (i32.const {shift}))");
                format!("(i32.store16 offset={offset} {address} {})", self.expression(Type::I32, 1))
            }
            4..8 => self.stray_store(),
            _ => format!("({ty}.store {} {})", self.slot_place(ty), canonical(ty, &self.expression(ty, depth))),
        }
    }

    pub(super) fn slot(&mut self, ty: Type) -> String {
        let narrow = if ty == Type::I32 && self.one_in(10) { ["8_u", "16_s"][self.below(2)] } else { "" };
        format!("({ty}.load{narrow} {})", self.slot_place(ty))
    }

    /// Each type has its own slots, but now and then takes those of another.
    fn slot_place(&mut self, ty: Type) -> String {
        let offset = match ty {
            _ if self.one_in(12) => self.below(25),
            Type::I32 => [0, 4, 24, 28][self.below(4)],
            Type::I64 => 8,
            _ => 16,
        };
        format!("offset={offset} (local.get $frame)")
    }
}
