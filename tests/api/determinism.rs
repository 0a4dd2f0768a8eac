//! With canonical NaNs and fuel, a run gives the same bits and the same count in every tier.

use patchpoint::{Engine, Store};
use patchpoint_tests::Mode;

use crate::instantiate;

const BINARY: [&str; 6] = ["add", "sub", "mul", "div", "min", "max"];
const UNARY: [&str; 5] = ["sqrt", "ceil", "floor", "trunc", "nearest"];

/// Each shape, its type, the bytes of a lane, and the conversion that gives it.
const SHAPES: [(&str, &str, usize, &str); 4] = [
    ("f32", "f32", 4, "(f32.demote_f64 (f64.load (local.get $at)))"),
    ("f64", "f64", 8, "(f64.promote_f32 (f32.load (local.get $at)))"),
    ("f32x4", "v128", 4, "(f32x4.demote_f64x2_zero (v128.load (local.get $at)))"),
    ("f64x2", "v128", 8, "(f64x2.promote_low_f32x4 (v128.load (local.get $at)))"),
];

/// The bytes of each operand, and of the results.
const SIZE: usize = 1024;

/// NaNs of both signs and kinds with payloads, and numbers that make NaNs.
fn operands(lane: usize) -> Vec<u8> {
    let singles = [0x7fc0_1234, 0xffc0_0001, 0x7f80_0001, 0xffa0_0000, 0x7f80_0000, 0xff80_0000, 0, 0xbf80_0000];
    let widen = |bits: u64| {
        bits >> 31 << 63
            | if bits >> 23 & 255 == 255 { 0x7ff << 52 | (bits & 0x7f_ffff) << 29 } else { bits << 30 >> 2 }
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut pick = || random.choice(singles).map(|bits| if lane == 4 { bits } else { widen(bits) }).unwrap();
    (0..2 * SIZE / lane).flat_map(|_| pick().to_le_bytes().into_iter().take(lane)).collect()
}

fn expressions(shape: &str, ty: &str, conversion: &str) -> Vec<String> {
    let [a, b] = [0, SIZE].map(|offset| format!("({ty}.load offset={offset} (local.get $at))"));
    let constant = |text| {
        if ty == "v128" {
            format!("({shape}.splat ({}.const {text}))", &shape[..3])
        } else {
            format!("({ty}.const {text})")
        }
    };
    let mut all = vec![conversion.into(), format!("({shape}.div {0} {0})", constant("0"))];
    all.extend(UNARY.map(|name| format!("({shape}.{name} {a})")));
    for other in [b.clone(), constant("1"), constant("-0"), constant("-nan:0x123")] {
        all.extend(BINARY.map(|name| format!("({shape}.{name} {a} {other})")));
    }
    if ty == "v128" {
        all.extend(["madd", "nmadd"].map(|name| format!("({shape}.relaxed_{name} {a} {b} {a})")));
        all.extend(["min", "max"].map(|name| format!("({shape}.relaxed_{name} {a} {b})")));
    }
    all
}

#[test]
fn every_nan_that_arithmetic_gives_is_the_canonical_one() {
    for (shape, ty, lane, conversion) in SHAPES {
        let (expressions, step) = (expressions(shape, ty, conversion), if ty == "v128" { 16 } else { lane });
        let function = |(index, expression)| {
            format!(
                r#"(func (export "{index}") (local $at i32) (loop $again
                     ({ty}.store offset=4096 (local.get $at) {expression})
                     (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const {step}))) (i32.const {SIZE})))))"#
            )
        };
        let text = format!(
            r#"(module (memory (export "m") 1) {})"#,
            expressions.iter().enumerate().map(function).collect::<String>()
        );
        let run = |mode: &Mode| {
            let engine = Engine::new(mode.config().consume_fuel(true).cranelift_nan_canonicalization(true)).unwrap();
            let mut store = Store::new(&engine, ());
            let instance = instantiate(&mut store, &text, &[]);
            let memory = instance.get_memory(&store, "m").unwrap();
            memory.write(&mut store, 0, &operands(lane)).unwrap();
            let call = |index: usize| {
                store.set_fuel(1 << 20).unwrap();
                instance.get_typed_func::<(), ()>(&store, &index.to_string()).unwrap().call(&mut store, ()).unwrap();
                (memory.data(&store)[4096..][..SIZE].to_vec(), store.get_fuel().unwrap())
            };
            (0..expressions.len()).map(call).collect::<Vec<_>>()
        };

        let (expected, mut nans) = (run(&Mode::tiers()[0]), 0);
        for ((bytes, _), expression) in expected.iter().zip(&expressions) {
            for bytes in bytes.chunks(lane) {
                let (is_nan, is_canonical) = match bytes.try_into() {
                    Ok(single) => (f32::from_le_bytes(single).is_nan(), single == 0x7fc0_0000_u32.to_le_bytes()),
                    Err(_) => (
                        f64::from_le_bytes(bytes.try_into().unwrap()).is_nan(),
                        bytes == (0x7ff8_u64 << 48).to_le_bytes(),
                    ),
                };
                assert_eq!(is_nan, is_canonical, "{expression}: {bytes:x?}");
                nans += usize::from(is_nan);
            }
        }
        assert!(nans > 1000);
        for mode in Mode::all() {
            for ((found, expected), expression) in run(&mode).iter().zip(&expected).zip(&expressions) {
                assert!(found == expected, "{mode}: {expression}");
            }
        }
    }
}
