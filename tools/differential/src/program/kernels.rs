//! Loops that go through memory or an array element by element. Most fit vectors, and the rest miss by one detail: their
//! arrays meet, they skip elements, a store gets between two loads of one place, or one copy in an unrolled body is not quite
//! like the others.

use patchpoint_optimizer::wasm::{BinaryOp, LoadOp, StoreOp, Type, UnaryOp, spelling};

use super::expressions::{binary, unary};
use super::{Writer, canonical, is_float};

/// How many bytes of the memory start out random.
pub const DATA: usize = 1536;

/// Stands for the number of the turn, until the body is copied.
const TURN: &str = "{turn}";

/// Vectors shift only by an invariant, so these get a constant.
const SHIFTS: [BinaryOp; 10] = {
    use BinaryOp::*;
    [I32Shl, I32ShrS, I32ShrU, I32Rotl, I32Rotr, I64Shl, I64ShrS, I64ShrU, I64Rotl, I64Rotr]
};

/// How many values a turn may compute ahead.
pub const MOST_AHEAD: usize = 2;

/// What the statements of the loop being written have in common.
#[derive(Default)]
pub struct Kernel {
    /// Whether the accesses skip every other element.
    skips: bool,
    /// The type of all its statements, if they have just one. Then its accesses are of whole values.
    ty: Option<Type>,
    /// The assignments that lead each turn.
    ahead: Vec<String>,
    /// The type, the offset and the address of the latest load from memory.
    loaded: Option<(Type, String)>,
}

impl Writer<'_> {
    /// It makes `$n` turns, counted by `$k`, over the arrays at `$a`, `$b` and `$c`.
    pub(super) fn kernel(&mut self) -> String {
        let (copies, goes_down) = ([1, 1, 1, 1, 2, 4][self.below(6)], self.one_in(4));
        let (skips, ty) = (self.one_in(5), self.one_in(2).then(|| self.ty()));
        let [least, mask] = [[1, 63], [33, 31], [64, 15], [1, 7]][self.below(4)];
        let turns = format!("(i32.add {} (i32.const {}))", self.masked(mask), least + copies - 1);
        let mut text = format!("(local.set $n (i32.and {turns} (i32.const -{copies})))");
        // No pass can know this number, which is mostly zero since there is never that much fuel.
        let bits = [256, 256, 256, 4, 9][self.below(5)];
        text += &format!("(local.set $near (i32.and (global.get $fuel) (i32.const {bits})))");
        let arrays_meet = self.one_in(6);
        for (array, apart) in [("a", 64), ("b", 600), ("c", 1300)] {
            if arrays_meet && array != "a" {
                text += &format!("(local.set ${array} (i32.add (local.get $a) (local.get $near)))");
                continue;
            }
            let start = match self.below(30) {
                0 => 65536 - 300,
                1..10 => 600,
                _ => apart,
            };
            let mask = [0, 8, 28, 127][self.below(4)];
            text += &format!("(local.set ${array} (i32.add {} (i32.const {start})))", self.masked(mask));
        }

        self.kernel = Kernel { skips, ty, ..Kernel::default() };
        let statements: String = (0..=self.below(5) / 2).map(|_| self.kernel_statement()).collect();
        let statements = self.kernel.ahead.concat() + &statements;
        let body = self.unrolled(&statements, copies as isize, goes_down);
        let test = self.pick(["lt_s", "lt_u", "ne"]).unwrap();
        let (first, step, stays) = match goes_down {
            true => ("(local.get $n)", -(copies as isize), format!("(i32.{test} (i32.const 0) (local.get $k))")),
            false => ("(i32.const 0)", copies as isize, format!("(i32.{test} (local.get $k) (local.get $n))")),
        };
        let (top, bottom) = match self.one_in(3) {
            true => (format!("(br_if 1 (i32.eqz {stays}))"), "(br 0)".into()),
            false => (String::new(), format!("(br_if 0 {stays})")),
        };
        let count = format!("(local.set $k (i32.add (local.get $k) (i32.const {step})))");
        format!("{text} (local.set $k {first}) (block (loop {top}\n{body} {count} {bottom}))")
    }

    /// The copies of a turn's statements. They may be out of order, and one may be for the wrong element.
    fn unrolled(&mut self, statements: &str, copies: isize, goes_down: bool) -> String {
        let mut elements: Vec<isize> = (0..copies).map(|copy| if goes_down { -1 - copy } else { copy }).collect();
        match self.below(12) {
            0 => self.random.shuffle(&mut elements),
            1 if copies > 1 => elements[self.random.usize(..copies as usize)] += 1,
            _ => {}
        }
        // Producers write `k | 1` for `k + 1` where `k` is even.
        let op = if !goes_down && self.one_in(4) { "or" } else { "add" };
        let copy = |element| statements.replace(TURN, &format!("(i32.{op} (local.get $k) (i32.const {element}))"));
        elements.into_iter().map(copy).collect()
    }

    /// A value, which now and then is computed at the start of the turn instead. A store may follow it there, to
    /// the place that was last loaded, by an address that no pass can tell from that one.
    fn perhaps_ahead(&mut self, ty: Type, value: String, one_in: usize) -> String {
        let index = self.kernel.ahead.len();
        if index == MOST_AHEAD || !self.one_in(one_in) {
            return value;
        }
        let store = self.kernel.loaded.clone().filter(|_| self.one_in(2)).map(|(ty, place)| {
            let stored = if ty == Type::I32 && self.one_in(2) { TURN.into() } else { self.expression(ty, 0) };
            format!("({ty}.store {place} (local.get $near) (i32.add) {})", canonical(ty, &stored))
        });
        self.kernel.ahead.push(format!("(local.set $ahead{index}_{ty} {value}) {}\n", store.unwrap_or_default()));
        format!("(local.get $ahead{index}_{ty})")
    }

    /// A choice by a comparison of the two things chosen between, or of others.
    fn choice(&mut self, ty: Type, [one, other]: [&str; 2], [left, right]: [&str; 2]) -> String {
        let test = *self.pick(BinaryOp::ALL.iter().filter(|op| op.is_test() && op.operand() == ty)).unwrap();
        let test = if self.one_in(2) { binary(test, left, right) } else { binary(test, right, left) };
        format!("(select {one} {other} {})", self.perhaps_ahead(Type::I32, test, 2))
    }

    fn kernel_statement(&mut self) -> String {
        let ty = self.kernel.ty.unwrap_or_else(|| self.ty());
        match (self.below(10), self.local(ty).filter(|_| !is_float(ty) || self.one_in(8))) {
            (0..5, Some(local)) => {
                let depth = self.below(3);
                let (sum, element) = (format!("(local.get {local})"), self.element(ty, depth));
                let next = match (ty, self.below(8)) {
                    (Type::V128, _) => format!("({} {sum} {element})", self.lanewise()),
                    (_, 0..3) => self.choice(ty, [&sum, &element], [&sum, &element]),
                    (Type::I32 | Type::I64, 3..6) => {
                        format!("({ty}.{} {sum} {element})", self.pick(["sub", "xor", "or", "and", "mul"]).unwrap())
                    }
                    _ => format!("({ty}.add {element} {sum})"),
                };
                format!("(local.set {local} {next})\n")
            }
            (5 | 6, _) if self.features.objects => {
                format!("(array.set $list {} {})\n", self.list_element(), self.element(Type::I32, 2))
            }
            _ => {
                let least = self.least_width(ty);
                let op = self.pick(StoreOp::ALL.iter().filter(|op| op.ty() == ty && op.width() >= least));
                let (name, width) = op.map_or(("v128.store".into(), 16), |op| (spelling(op.name()), op.width()));
                let depth = 1 + self.below(2);
                format!("({name} {} {})\n", self.stream(width, "c"), canonical(ty, &self.element(ty, depth)))
            }
        }
    }

    fn least_width(&self, ty: Type) -> u32 {
        self.kernel.ty.map_or(1, |_| if ty.is_wide() { 8 } else { 4 })
    }

    /// A value of this turn. A local that it reads may be one that the loop changes.
    fn element(&mut self, ty: Type, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match (self.below(if depth == 0 { 7 } else { 18 }), self.local(ty)) {
            (0, Some(local)) => format!("(local.get {local})"),
            (1, _) if ty == Type::I32 && self.one_in(2) => TURN.into(),
            (1, _) => self.constant(ty),
            (2..5, _) if self.features.objects && ty == Type::I32 => {
                format!("(array.get $list {})", self.list_element())
            }
            (..7, _) => {
                let least = self.least_width(ty);
                let op = self.pick(LoadOp::ALL.iter().filter(|op| op.ty() == ty && op.width() >= least));
                let (name, width) = op.map_or(("v128.load".into(), 16), |op| (spelling(op.name()), op.width()));
                let array = self.pick(["a", "b"]).unwrap();
                let place = self.stream(width, array);
                let load = format!("({name} {place})");
                self.kernel.loaded = Some((ty, place));
                self.perhaps_ahead(ty, load, 12)
            }
            _ if ty == Type::V128 => {
                format!("({} {} {})", self.lanewise(), self.element(ty, inner), self.element(ty, 0))
            }
            (7, _) => {
                let [one, other, left, right] = [inner, 0, 0, 0].map(|depth| self.element(ty, depth));
                let compared = if self.one_in(2) { [&*one, &other] } else { [&*left, &right] };
                self.choice(ty, [&one, &other], compared)
            }
            (8..11, _) => {
                let fits = |op: &&UnaryOp| op.result() == ty && op.operand() != Type::Ref && !op.can_trap();
                let op = *self.pick(UnaryOp::ALL.iter().filter(fits)).unwrap();
                unary(op, &self.element(op.operand(), inner))
            }
            _ => {
                let (may_test, may_trap) = (self.one_in(4), self.one_in(10));
                let fits = |op: &&BinaryOp| {
                    op.result() == ty
                        && op.is_numeric_instruction()
                        && (may_test || !op.is_test())
                        && (may_trap || !op.can_trap())
                };
                let op = *self.pick(BinaryOp::ALL.iter().filter(fits)).unwrap();
                let is_shift = SHIFTS.contains(&op);
                let left = self.element(op.operand(), inner);
                let right = match self.one_in(8) {
                    _ if is_shift => self.constant(ty),
                    true => self.perhaps_ahead(op.operand(), left.clone(), 2),
                    false => self.element(op.operand(), inner),
                };
                binary(op, &left, &right)
            }
        }
    }

    fn lanewise(&mut self) -> &'static str {
        let names =
            ["i32x4.add", "i64x2.sub", "i16x8.mul", "i8x16.max_u", "i32x4.min_s", "v128.xor", "i8x16.add_sat_s"];
        self.pick(names.into_iter().chain(["i32x4.dot_i16x8_s", "i8x16.narrow_i16x8_u", "i8x16.swizzle"])).unwrap()
    }

    /// The number of an element: forwards, backwards or fixed.
    fn position(&mut self) -> String {
        match self.below(12) {
            0 | 1 => format!("(i32.sub (local.get $n) {TURN})"),
            2 => "(i32.const 3)".into(),
            _ => TURN.into(),
        }
    }

    /// The offset and the address of an element, mostly of the `usual` array.
    fn stream(&mut self, width: u32, usual: &str) -> String {
        let array = if self.one_in(5) { self.pick(["a", "b", "c"]).unwrap() } else { usual };
        let offset = [0, 0, 0, 0, width, 3][self.below(6)];
        let stride = if self.kernel.skips || self.one_in(25) { 2 * width } else { width };
        let scaled = format!("(i32.shl {} (i32.const {}))", self.position(), stride.ilog2());
        format!("offset={offset} (i32.add (local.get ${array}) {scaled})")
    }

    fn list_element(&mut self) -> String {
        let mut index = self.position();
        if self.one_in(4) {
            // A step that no pass can know. The last two wrap, and come back into the array every second or third turn.
            let step = format!(
                "(i32.add (local.get $near) (i32.const {}))",
                [0, 1, 2, -1, i32::MIN, 0x5555_5556][self.below(6)]
            );
            index = format!("(i32.add (i32.mul {index} {step}) (i32.const {}))", [0, 3, 80][self.below(3)]);
        }
        format!("({}.get $list) {index}", if self.one_in(3) { "global" } else { "local" })
    }
}
