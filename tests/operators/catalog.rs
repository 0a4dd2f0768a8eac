//! The numeric operators, and the operands on which they are most often wrong.

use patchpoint::Val;

pub struct Operator {
    pub name: String,
    pub operand: &'static str,
    pub is_binary: bool,
    pub result: &'static str,
}

pub fn operators() -> Vec<Operator> {
    let mut operators = Vec::new();
    let mut add = |prefix: &str, names: &str, operand, is_binary, result| {
        let names = names.split(' ').map(|name| format!("{prefix}.{name}"));
        operators.extend(names.map(|name| Operator { name, operand, is_binary, result }));
    };
    for integer in ["i32", "i64"] {
        let arithmetic = "add sub mul div_s div_u rem_s rem_u and or xor shl shr_s shr_u rotl rotr";
        add(integer, arithmetic, integer, true, integer);
        add(integer, "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u", integer, true, "i32");
        add(integer, "clz ctz popcnt extend8_s extend16_s", integer, false, integer);
        add(integer, "eqz", integer, false, "i32");
    }
    for float in ["f32", "f64"] {
        add(float, "add sub mul div min max copysign", float, true, float);
        add(float, "eq ne lt gt le ge", float, true, "i32");
        add(float, "abs neg sqrt ceil floor trunc nearest", float, false, float);
        for integer in ["i32", "i64"] {
            for sign in ["s", "u"] {
                add(integer, &format!("trunc_{float}_{sign} trunc_sat_{float}_{sign}"), float, false, integer);
                add(float, &format!("convert_{integer}_{sign}"), integer, false, float);
            }
        }
    }
    for (integer, float) in [("i32", "f32"), ("i64", "f64")] {
        add(integer, &format!("reinterpret_{float}"), float, false, integer);
        add(float, &format!("reinterpret_{integer}"), integer, false, float);
    }
    add("i64", "extend32_s", "i64", false, "i64");
    add("i64", "extend_i32_s extend_i32_u", "i32", false, "i64");
    add("i32", "wrap_i64", "i64", false, "i32");
    add("f32", "demote_f64", "f64", false, "f32");
    add("f64", "promote_f32", "f32", false, "f64");
    operators
}

/// Identities, powers of two, shift counts around the width, and the edges of 8-, 16- and 32-bit immediates.
const NARROW: [i32; 22] =
    [0, 1, 2, 3, 5, 7, 10, 31, 32, 33, 127, 128, 255, 0x8000, 0xffff, i32::MAX, i32::MIN, -129, -8, -7, -2, -1];
const WIDE: [i64; 9] = [63, 64, 65, 1 << 31, 0xffff_ffff, 1 << 32, -(1 << 31) - 1, i64::MAX, i64::MIN];
const FLOATS: [f64; 16] = [
    0.0,
    -0.0,
    0.1,
    -0.5,
    1.0,
    -1.0,
    2.0,
    2.5,
    2147483648.0,
    -2147483649.0,
    4294967296.0,
    1e19,
    1e-40,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// Values of the type `ty`, each also as a constant instruction.
pub fn samples(ty: &str) -> Vec<(Val, String)> {
    let constant = |value: &dyn std::fmt::Debug| format!("({ty}.const {value:?})").to_lowercase();
    let wide = NARROW.map(i64::from).into_iter().chain(WIDE);
    match ty {
        "i32" => NARROW.map(|value| (Val::I32(value), constant(&value))).into(),
        "i64" => wide.map(|value| (Val::I64(value), constant(&value))).collect(),
        "f32" => FLOATS.map(|value| value as f32).map(|value| (Val::F32(value.to_bits()), constant(&value))).into(),
        _ => FLOATS.map(|value| (Val::F64(value.to_bits()), constant(&value))).into(),
    }
}
