//! Accesses that lie side by side, or nearly: floats that may be packed, addresses a constant apart, and stores whose range just misses a
//! load or just reaches it.

use patchpoint_optimizer::wasm::Type;

use super::Writer;

/// Where the floats are that are read. They are small numbers, so that no NaN comes of them.
const FLOATS: usize = 1600;

/// Stands for the offset of a lane, until a statement is copied.
const LANE: &str = "{lane}";

impl Writer<'_> {
    pub(super) fn neighbours(&mut self) -> String {
        match self.below(4) {
            0 => self.nearby(),
            1 => self.ranged_store(),
            _ => self.pack(),
        }
    }

    /// The same statement for each lane, in any order. One may differ, something may come between them, and they may straddle the memory's
    /// end or read what another has stored.
    fn pack(&mut self) -> String {
        let (ty, width) = [(Type::F64, 8), (Type::F32, 4)][self.below(2)];
        let mut text = format!(
            "(local.set $k (i32.const 96)) (loop ({ty}.store offset={FLOATS} (local.tee $k (i32.sub (local.get $k) (i32.const {width}))) \
             ({ty}.convert_i32_u (i32.load8_u (local.get $k)))) (br_if 0 (local.get $k)))"
        );
        let place = |this: &mut Self, start: usize| match this.below(3) {
            0 => format!("(i32.const {start})"),
            1 => format!("(i32.add {} (i32.const {start}))", this.masked(8)),
            // No pass knows that it is in bounds.
            _ => format!("(i32.add (i32.mul (memory.size) (i32.const 8)) (i32.const {start}))"),
        };
        let to = [FLOATS, FLOATS, FLOATS + 8, FLOATS + 128, FLOATS + 128, FLOATS + 128, FLOATS + 128, 65536 - 16]
            [self.below(8)];
        text += &format!("(local.set $a {}) (local.set $c {})", place(self, FLOATS), place(self, to));
        if self.one_in(2) {
            let reach = [8, 8, 7][self.below(3)];
            text +=
                &format!("(drop (i64.load offset={reach} (local.get $c))) (drop (i64.load offset=40 (local.get $a)))");
        }
        let (value, mut lanes): (_, Vec<usize>) = (self.lane(ty, 2), (0..16).step_by(width).collect());
        match self.below(3) {
            0 => self.random.shuffle(&mut lanes),
            1 => lanes.reverse(),
            _ => {}
        }
        let (mut pending, loads_first) = (String::new(), self.one_in(2));
        for &lane in &lanes {
            let mut value = if self.one_in(12) { self.lane(ty, 2) } else { value.clone() };
            for far in [0, 16, 32] {
                value = value.replace(&format!("{LANE}+{far}"), &(lane + far).to_string());
            }
            let between = match self.below(24) {
                0 => format!("({ty}.store offset={} (local.get $a) ({ty}.const 2))", width * self.below(4)),
                1 => format!("(global.set $i64 (i64.load offset={} (local.get $c)))", 4 * self.below(4)),
                2 => format!("(drop (i32.div_u (i32.const 1) {}))", self.masked(15)),
                _ => String::new(),
            };
            text += &format!("(local.get $c) {value}");
            let store = format!("({ty}.store offset={lane}) {between}");
            if loads_first { pending = store + &pending } else { text += &store }
        }
        format!("(block {text} {pending})")
    }

    fn lane(&mut self, ty: Type, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.below(if depth == 0 { 5 } else { 16 }) {
            0 => format!("({ty}.convert_i32_s (local.get $n))"),
            1..5 => format!("({ty}.load offset={LANE}+{} (local.get $a))", 16 * self.below(3)),
            5..7 => format!("({ty}.{} {})", ["neg", "abs"][self.below(2)], self.lane(ty, inner)),
            7 => format!("({ty}.sqrt ({ty}.abs {}))", self.lane(ty, inner)),
            8..11 => format!("({ty}.{} {} ({ty}.const 0.3))", ["mul", "div"][self.below(2)], self.lane(ty, inner)),
            _ => format!("({ty}.{} {} {})", ["add", "sub"][self.below(2)], self.lane(ty, inner), self.lane(ty, inner)),
        }
    }

    /// Sums of one address, which may wrap, and of which the first may be accessed only sometimes.
    fn nearby(&mut self) -> String {
        let mut text = format!(
            "(local.set $a (i32.sub {} (i32.const {})))",
            self.masked(63),
            [-64, -64, -64, -64, 0, 8][self.below(6)]
        );
        for _ in 0..2 + self.below(3) {
            let distance = if self.one_in(40) {
                [65500, -(1 << 20)][self.below(2)]
            } else {
                [0, 4, 8, 64, -4, -60][self.below(6)]
            };
            let address = format!("(i32.add (local.get $a) (i32.const {distance}))");
            let access = match self.below(3) {
                0 => format!("(i32.store16 {address} (global.get $i32))"),
                1 => format!("(i32.store {address} (i32.add (i32.load {address}) (i32.const 1)))"),
                _ => format!("(global.set $i64 (i64.add (global.get $i64) (i64.load {address})))"),
            };
            text += &if self.one_in(5) { format!("(if {} (then {access}))", self.condition()) } else { access };
        }
        text
    }

    /// A loop that loads from one place, and stores within a range that ends there, or begins.
    fn ranged_store(&mut self) -> String {
        let base = if self.one_in(2) { "(i32.const 200)" } else { "(local.get $b)" };
        let moving = "(i32.and (global.get $fuel) (i32.const 7))";
        let (near, offset) = ([190, 191, 192, 193, 202, 203, 204][self.below(7)], self.below(2));
        let address = match self.one_in(2) {
            true => format!("(i32.add {moving} (i32.const {near}))"),
            false => format!("(i32.add {base} (i32.const {}))", self.random.i32(-3..5)),
        };
        let read = format!("(global.set $i32 (i32.add (global.get $i32) (i32.load {base})))");
        let (before, condition) = (if self.one_in(2) { &*read } else { "" }, self.condition());
        let inside = if self.one_in(3) { format!("(if {condition} (then {read}))") } else { read.clone() };
        format!(
            "(local.set $b (i32.add {} (i32.const 200))) {before} \
             (loop (i32.store16 offset={offset} {address} (global.get $fuel)) {inside} (br_if 0 {}))",
            self.masked(1),
            self.again()
        )
    }
}
