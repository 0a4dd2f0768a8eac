//! Strings, against Rust's.

use fastrand::Rng;
use patchpoint_tests::Mode;

use crate::{run, run_with_input};

#[test]
fn searches_and_comparisons_are_as_in_rust() {
    let script = r#"def main() { while (hasline()) { var text = readline(), part = readline() : string;
        write(find(text, part), " ", find(text, part, len(text) / 2), " ", text < part, text == part, text >= part, "\n"); } }"#;
    let (mut random, mut input, mut expected) = (Rng::with_seed(1), String::new(), String::new());
    for round in 0..4000 {
        let mut word =
            |most| (0..random.usize(..most)).map(|_| random.char('a'..=['b', 'c'][round % 2])).collect::<String>();
        let unit = word(5);
        let (text, part) = (unit.repeat(3) + &word(25) + &unit.repeat(4) + &word(3), unit.repeat(round % 4) + &word(6));
        let from = |start: usize| text[start..].find(&part).map_or(-1, |at| (start + at) as i64);
        expected += &format!("{} {} {}{}{}\n", from(0), from(text.len() / 2), text < part, text == part, text >= part);
        input += &format!("{text}\n{part}\n");
    }
    for mode in Mode::tiers() {
        run_with_input(&mode.flags(), script, input.as_str()).assert_prints(&expected);
    }
}

/// Strings share their bytes, and one may be extended in place.
#[test]
fn no_string_changes_when_others_are_made_from_it() {
    let (mut random, mut model) = (Rng::with_seed(2), [const { String::new() }; 4]);
    let (mut statements, mut expected) = (String::new(), String::new());
    for step in 0..600 {
        let [to, left, right] = [(); 3].map(|()| random.usize(..4));
        let length = model[left].len();
        let (from, end) = (random.usize(..=length / 2), length - random.usize(..=length.min(2) / 2));
        let (written, value) = match random.usize(..4) {
            0 => (format!("slice(s[{left}], {from}, {end})"), model[left][from..end].into()),
            1 if length < 40 => (format!("s[{left}] + s[{right}]"), model[left].clone() + &model[right]),
            _ => (format!("s[{left}] + str({step})"), format!("{}{step}", model[left])),
        };
        model[to] = value;
        statements += &format!("s[{to}] = {written}; show();\n");
        expected += &(model.join(" ") + "\n");
    }
    let script = format!(
        r#"var s = 0 : string[4]; def show() {{ write(s[0], " ", s[1], " ", s[2], " ", s[3], "\n"); }} def main() {{ {statements} }}"#
    );
    for mode in Mode::stressed() {
        run(&mode.flags(), script.as_str()).assert_prints(&expected);
    }
}

/// Fuel counts the instructions and the bytes that are copied, so it shows growth without a clock.
#[test]
fn appending_and_searching_take_linear_work() {
    let script = r#"def main() {
        var a = "", b = "" : string;
        for (var i = 0 : int; i < 200000; i += 1) { a += "a"; b = b + "a" + "b"; }
        var half = slice(a, 0, 100000) : string;
        write(len(b), " ", find(a, half + "b"), " ", find(a, "b" + half), " ", find(b, slice(b, 0, 100000) + "b"));
    }"#;
    run(&["-W", "fuel=600000000"], script).assert_prints("400000 -1 -1 -1");
}
