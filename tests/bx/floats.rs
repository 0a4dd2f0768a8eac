//! Floats as text, and the mathematical functions, against Rust's. `SAMPLES=N` tries more random values than the usual few.

use fastrand::Rng;
use patchpoint_tests::Mode;

use crate::run_with_input;

fn samples() -> usize {
    std::env::var("SAMPLES").map_or(1500, |count| count.parse().unwrap())
}

/// What a statement prints for each `line`. The other tiers must agree on a sample of them.
fn for_each_line(statement: &str, input: &[String]) -> Vec<String> {
    let script = format!("def main() {{ while (hasline()) {{ var line = readline() : string; {statement} }} }}");
    let found = run_with_input(&["run"], &script, input.join("\n") + "\n");
    let output: Vec<String> = found.stdout.lines().map(String::from).collect();
    assert_eq!((found.status, found.stderr.as_str(), output.len()), (0, "", input.len()));
    let sample =
        |all: &[String]| all.iter().step_by(all.len() / 150 + 1).flat_map(|line| [line, "\n"]).collect::<String>();
    for mode in Mode::tiers() {
        run_with_input(&mode.flags(), &script, sample(input)).assert_prints(&sample(&output));
    }
    output
}

fn assert_read_as_in_rust(texts: &[String]) {
    let found = for_each_line(r#"try { print(tofloat(line)); } except FormatError { print("no"); }"#, texts);
    for (text, found) in texts.iter().zip(found) {
        assert_eq!(found, text.parse::<f64>().map_or("no".into(), |number| format!("{number:?}")), "{text}");
    }
}

#[test]
fn floats_are_printed_as_in_rust() {
    let mut random = Rng::with_seed(1);
    let powers_of_two = (0..2047).map(|exponent: u64| exponent << 52).chain((0..52).map(|bit| 1 << bit));
    let powers_of_ten = (-323..=308).map(|exponent| format!("1e{exponent}").parse::<f64>().unwrap().to_bits());
    let edges = powers_of_two.chain(powers_of_ten).flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]);
    let mut numbers: Vec<f64> = edges.map(f64::from_bits).collect();
    for _ in 0..samples() {
        let (whole, places) = (random.i64(..) >> random.u32(..64), random.i32(0..20));
        numbers.extend([
            f64::from_bits(random.u64(..)),
            random.f64(),
            whole as f64 / 10f64.powi(places),
            whole as f64 / 4.0,
        ]);
    }
    assert_read_as_in_rust(&numbers.iter().map(|number| format!("{number:.17e}")).collect::<Vec<_>>());
}

/// All the digits of the number halfway between a float and the next, and its exponent.
fn tie_above(bits: u64) -> (String, i32) {
    let (field, fraction) = ((bits >> 52) as i32, bits & ((1 << 52) - 1));
    let (odd, exponent) = (2 * (fraction | u64::from(field > 0) << 52) + 1, field.max(1) - 1076);
    let mut digits: Vec<u8> = odd.to_string().bytes().rev().map(|digit| digit - b'0').collect();
    for _ in 0..exponent.abs() {
        let mut carry = 0;
        for digit in &mut digits {
            carry += *digit * if exponent < 0 { 5 } else { 2 };
            (*digit, carry) = (carry % 10, carry / 10);
        }
        digits.extend((carry > 0).then_some(carry));
    }
    (digits.iter().rev().map(|digit| char::from(b'0' + digit)).collect(), exponent.min(0))
}

#[test]
fn floats_are_parsed_as_in_rust() {
    let mut random = Rng::with_seed(2);
    let spellings = "0 -0 +1 1. .5 . - + e5 1e 1e+ 1E-2 1.5.2 1e5.0 0x10 1_0 1,5 --1 inf -Infinity +NaN nan infinit 1f \
        1e309 1e-400 0e999999999999999999999 1e-999999999999999999999 1e999999999999999999999 2e-324 3e-324 \
        1.7976931348623158e308 1.7976931348623159e308 2.2250738585072011e-308 9007199254740993 1e22 1e23";
    let mut texts: Vec<String> = spellings.split(' ').chain([""]).map(String::from).collect();
    texts.extend([format!("0.{}1e5001", "0".repeat(5000)), format!("{}e-5000", "9".repeat(5000))]);
    let ends = [0, 1, (1 << 52) - 1, 1 << 52, f64::MAX.to_bits() - 1, f64::MAX.to_bits()];
    for bits in ends.into_iter().chain((0..samples() / 10).map(|_| random.u64(..f64::MAX.to_bits()))) {
        let (digits, exponent) = tie_above(bits);
        texts.push(format!("{digits}e{exponent}"));
        texts.push(format!("{digits}.{}1e{exponent}", "0".repeat(900)));
        texts.push(format!("{}e{}", &digits[..digits.len() - 1], exponent + 1));
    }
    for _ in 0..samples() {
        let mut digits: String = (0..random.usize(1..25)).map(|_| random.digit(10)).collect();
        digits.insert(random.usize(..digits.len()), '.');
        texts.extend([-345..315, -25..25].map(|range| format!("{digits}e{}", random.i32(range))));
    }
    assert_read_as_in_rust(&texts);
}

/// Both sides are within one unit of the truth, so they are at most neighbours, and they rarely differ at all.
fn assert_close(call: &str, reference: fn(f64, f64) -> f64, arguments: &[(f64, f64)]) {
    let input: Vec<_> = arguments.iter().map(|(x, y)| format!("{x:?} {y:?}")).collect();
    let read = r#"var gap = find(line, " ") : int;
        var x = tofloat(slice(line, 0, gap)), y = tofloat(slice(line, gap, len(line))) : float;"#;
    let mut differences = 0;
    for (&(x, y), found) in arguments.iter().zip(for_each_line(&format!("{read} print({call});"), &input)) {
        let (found, expected) = (found.parse::<f64>().unwrap(), reference(x, y));
        let distance =
            if found.is_nan() && expected.is_nan() { 0 } else { found.to_bits().abs_diff(expected.to_bits()) };
        assert!(distance <= 1, "{call} at {x:?}, {y:?} is {found:?}, not {expected:?}");
        differences += distance as usize;
    }
    assert!(differences * 40 < arguments.len(), "{call} differs {differences} times in {}", arguments.len());
}

const SPECIAL: [f64; 14] = [
    0.0,
    0.5,
    1.0,
    2.0,
    3.0,
    10.0,
    709.78,
    745.1,
    5e-324,
    1e-300,
    9007199254740993.0,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

fn special() -> impl Iterator<Item = f64> + Clone {
    SPECIAL.into_iter().flat_map(|x| [x, -x])
}

#[test]
fn functions_of_one_float_are_within_one_unit() {
    let mut random = Rng::with_seed(3);
    let mut numbers: Vec<f64> = special().collect();
    for _ in 0..samples() {
        let (scale, turns) = (2f64.powi(random.i32(-10..11)), f64::from(random.u32(..) >> random.u32(..32)));
        let near = (random.f64() - 0.5) * scale;
        numbers.extend([f64::from_bits(random.u64(..)), near, 1.0 + near, turns * std::f64::consts::FRAC_PI_2]);
    }
    let arguments: Vec<_> = numbers.into_iter().map(|x| (x, 0.0)).collect();
    assert_close("exp(x)", |x, _| x.exp(), &arguments);
    assert_close("log(x)", |x, _| x.ln(), &arguments);
    assert_close("sin(x)", |x, _| x.sin(), &arguments);
    assert_close("cos(x)", |x, _| x.cos(), &arguments);
}

#[test]
fn powers_are_within_one_unit_and_exact_where_they_can_be() {
    let mut random = Rng::with_seed(4);
    let mut arguments: Vec<_> = special().flat_map(|x| special().map(move |y| (x, y))).collect();
    for _ in 0..samples() {
        let (near_one, any) = (0.6 + random.f64(), f64::from_bits(random.u64(..) >> 1));
        arguments.extend([near_one, any].map(|x| (x, (random.f64() - 0.5) * 1500.0 / x.ln())));
        arguments.push(((random.f64() - 0.5) * 200.0, random.i32(-30..30).into()));
    }
    assert_close("pow(x, y)", f64::powf, &arguments);
    let script = "def main() {
        for (var base = -40.0 : float; base < 40.0; base += 1.0) {
          var power = 1.0, exponent = 0.0 : float;
          for (; abs(power) < 9e15 && exponent < 60.0; exponent += 1.0) {
            if (pow(base, exponent) != power) { print(base); }
            power *= base;
          }
          if (pow(base * base, 0.5) != abs(base)) { print(base); }
        } }";
    crate::run_plainly(script).assert_prints("");
}
