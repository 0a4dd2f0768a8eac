//! Loops that go through memory or an array element by element. Most fit vectors, and the rest miss by one detail.

use patchpoint_optimizer::wasm::{BinaryOp, LoadOp, StoreOp, Type, UnaryOp, spelling};

use super::expressions::{binary, unary};
use super::{Writer, canonical, is_float};

/// How many bytes of the memory start out random.
pub const DATA: usize = 1536;

/// Stands for the number of the turn, until the body is copied.
const TURN: &str = "{turn}";

impl Writer<'_> {
    /// It makes `$n` turns, counted by `$k`, over the arrays at `$a`, `$b` and `$c`.
    pub(super) fn kernel(&mut self) -> String {
        let (copies, goes_down) = ([1, 1, 1, 2, 4][self.below(5)], self.one_in(4));
        let [least, mask] = [[1, 63], [33, 31], [64, 15], [1, 7]][self.below(4)];
        let turns = format!("(i32.add {} (i32.const {}))", self.masked(mask), least + copies - 1);
        let mut text = format!("(local.set $n (i32.and {turns} (i32.const -{copies})))");
        for (array, apart) in [("a", 64), ("b", 600), ("c", 1300)] {
            let start = match self.below(30) {
                0 => 65536 - 300,
                1..10 => 600,
                _ => apart,
            };
            let mask = [0, 8, 28, 127][self.below(4)];
            text += &format!("(local.set ${array} (i32.add {} (i32.const {start})))", self.masked(mask));
        }

        let statements: String = (0..=self.below(5) / 2).map(|_| self.kernel_statement()).collect();
        let turn =
            |copy: isize| format!("(i32.add (local.get $k) (i32.const {}))", if goes_down { -1 - copy } else { copy });
        let body: String = (0..copies as isize).map(|copy| statements.replace(TURN, &turn(copy))).collect();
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

    fn kernel_statement(&mut self) -> String {
        let ty = self.ty();
        match (self.below(10), self.local(ty).filter(|_| !is_float(ty) || self.one_in(8))) {
            (0..5, Some(local)) => {
                let (sum, element) = (format!("(local.get {local})"), self.element(ty, 2));
                let next = match (ty, self.below(8)) {
                    (Type::V128, _) => format!("({} {sum} {element})", self.lanewise()),
                    (Type::I32 | Type::I64, 0) => {
                        let test = self.pick(["lt_s", "gt_u", "ge_s", "le_u"]).unwrap();
                        format!("(select {sum} {element} ({ty}.{test} {sum} {element}))")
                    }
                    (Type::I32 | Type::I64, 1..4) => {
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
                let op = self.pick(StoreOp::ALL.iter().filter(|op| op.ty() == ty));
                let (name, width) = op.map_or(("v128.store".into(), 16), |op| (spelling(op.name()), op.width()));
                format!("({name} {} {})\n", self.stream(width, "c"), canonical(ty, &self.element(ty, 2)))
            }
        }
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
                let op = self.pick(LoadOp::ALL.iter().filter(|op| op.ty() == ty));
                let (name, width) = op.map_or(("v128.load".into(), 16), |op| (spelling(op.name()), op.width()));
                let array = self.pick(["a", "b"]).unwrap();
                format!("({name} {})", self.stream(width, array))
            }
            _ if ty == Type::V128 => {
                format!("({} {} {})", self.lanewise(), self.element(ty, inner), self.element(ty, 0))
            }
            (7, _) => {
                let test = *self.pick(BinaryOp::ALL.iter().filter(|op| op.is_test() && op.operand() == ty)).unwrap();
                let [one, other, left, right] = [inner, 0, 0, 0].map(|depth| self.element(ty, depth));
                format!("(select {one} {other} {})", binary(test, &left, &right))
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
                        && op.operand() != Type::Ref
                        && (may_test || !op.is_test())
                        && (may_trap || !op.can_trap())
                };
                let op = *self.pick(BinaryOp::ALL.iter().filter(fits)).unwrap();
                let is_shift = ["Shl", "Shr", "Rot"].iter().any(|part| op.name().contains(part));
                let right = if is_shift { self.constant(ty) } else { self.element(op.operand(), inner) };
                binary(op, &self.element(op.operand(), inner), &right)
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
        let (offset, stride) = ([0, 0, 0, width, 3][self.below(5)], if self.one_in(25) { 2 * width } else { width });
        let scaled = format!("(i32.shl {} (i32.const {}))", self.position(), stride.ilog2());
        format!("offset={offset} (i32.add (local.get ${array}) {scaled})")
    }

    fn list_element(&mut self) -> String {
        format!("({}.get $list) {}", if self.one_in(3) { "global" } else { "local" }, self.position())
    }
}
