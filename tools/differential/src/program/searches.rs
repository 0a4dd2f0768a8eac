//! Loops that go through bytes until they find one, or until two differ. Some miss by one detail: they compare with what is no byte,
//! extend the two sides differently, skip bytes, run off the memory's end, or store into what they have yet to read.

use patchpoint_optimizer::wasm::Type;

use super::Writer;

impl Writer<'_> {
    /// It goes from `$a` and `$b`, counts in `$k`, and may copy to `$c`.
    pub(super) fn search(&mut self) -> String {
        let start = [64, 64, 600, 600, 65536 - 70, 65536 - 150][self.below(6)];
        let mut text = format!("(local.set $a (i32.add {} (i32.const {start})))", self.masked(31));
        text += &format!("(local.set $b (i32.add {} (i32.const 900))) (local.set $k (i32.const 0))", self.masked(7));
        let to = ["(i32.const 1300)", "(i32.const 1300)", "(local.get $a)", "(i32.add (local.get $a) (i32.const 40))"];
        text += &format!("(local.set $c (i32.add {} {}))", self.masked(3), to[self.below(4)]);
        text += &format!("(local.set $n {})", self.masked(127));
        match self.below(4) {
            0 => {
                text += &format!(
                    "(memory.fill (local.get $a) (i32.const {}) {})",
                    [1, 0x80, 0xff][self.below(3)],
                    self.masked(31)
                )
            }
            1 | 2 => text += &format!("(memory.copy (local.get $b) (local.get $a) {})", self.masked(31)),
            _ => {}
        }

        let mut parts: Vec<String> = (0..=self.below(2)).map(|_| format!("(br_if 1 {})", self.finds())).collect();
        // A loop that nothing bounds would often run to the memory's end.
        let bound = if self.one_in(2) { "(local.get $n)" } else { "(i32.const 300)" };
        parts.push(format!("(br_if 1 (i32.{} (local.get $k) {bound}))", ["eq", "ge_u", "ge_s"][self.below(3)]));
        match self.below(8) {
            0 | 1 => parts.push(format!("(i32.store8 (i32.add (local.get $c) (local.get $k)) {})", self.byte("a"))),
            2 => parts.push(format!("(local.set $near (i32.add (local.get $near) {}))", self.byte("b"))),
            3 => parts.push(format!("(drop {})", self.byte("a"))),
            _ => {}
        }
        self.random.shuffle(&mut parts);
        let (step, test) =
            if self.one_in(20) { (2, "(br_if 1 (i32.gt_u (local.get $k) (i32.const 300)))") } else { (1, "") };
        format!(
            "{text} (block (loop {} {test} (local.set $k (i32.add (local.get $k) (i32.const {step}))) (br 0))) \
             (global.set $i32 (i32.add (i32.mul (global.get $i32) (i32.const 31)) (i32.xor (local.get $k) (local.get $near))))",
            parts.concat()
        )
    }

    fn finds(&mut self) -> String {
        let (byte, test) = (self.byte("a"), ["eq", "eq", "ne"][self.below(3)]);
        match self.below(8) {
            0 | 1 => format!("(i32.eqz {byte})"),
            2 | 3 => format!("(i32.{} {byte} {})", ["ne", "ne", "sub", "xor", "eq"][self.below(5)], self.byte("b")),
            4 => format!("(i32.{test} {byte} {})", self.expression(Type::I32, 0)),
            5 => format!(
                "(i32.{} (i32.eqz {byte}) (i32.ne {byte} {}))",
                ["or", "or", "and"][self.below(3)],
                self.byte("b")
            ),
            _ => format!("(i32.{test} {byte} (i32.const {}))", [0, 1, 0x80, 0xff, -1, -128, 257][self.below(7)]),
        }
    }

    fn byte(&mut self, array: &str) -> String {
        let (sign, offset) = (if self.one_in(6) { "s" } else { "u" }, [0, 0, 0, 0, 1, 20][self.below(6)]);
        format!("(i32.load8_{sign} offset={offset} (i32.add (local.get ${array}) (local.get $k)))")
    }
}
