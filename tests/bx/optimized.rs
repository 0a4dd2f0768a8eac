//! What the optimizer makes of scripts.

use patchpoint::Tier;
use patchpoint_tests::{Mode, Vm};

use crate::run;

/// The last IR of each compilation of `main` in an explanation, under its heading.
fn final_forms(explanation: &str) -> Vec<(&str, &str)> {
    let compilations = explanation.split("\n## ").filter(|part| part.contains("### After"));
    let forms: Vec<_> = compilations
        .map(|part| {
            (part.lines().next().unwrap(), part.rsplit("### After").next().unwrap().split("###").next().unwrap())
        })
        .collect();
    assert!(!forms.is_empty(), "{explanation}");
    forms
}

/// The blocks from the first one that a backward edge leads to, to the last one that such an edge leaves.
fn loops(ir: &str) -> String {
    let blocks: Vec<&str> = ir.split("\nb").skip(1).collect();
    let backward = |(from, block): (usize, &&str)| {
        let targets = block.rsplit_once("-> ")?.1.split([';', '\n']).next()?.split(',');
        let to = targets.map(|target| target.trim()[1..].parse().unwrap()).min().filter(|&to: &usize| to <= from)?;
        Some((to, from))
    };
    let (starts, ends): (Vec<_>, Vec<_>) = blocks.iter().enumerate().filter_map(backward).unzip();
    blocks[*starts.iter().min().expect("there is a loop")..=*ends.iter().max().unwrap()].join("\nb")
}

fn explain(options: &[&str], function: &str, script: &str) -> String {
    let found =
        run(&[&["explain", "--all", "--disable-pass=vectorization", "--function", function], options].concat(), script);
    assert_eq!(found.status, 0, "{}", found.stderr);
    found.stdout
}

#[test]
fn a_hot_swap_of_two_locals_touches_no_memory_in_any_tier() {
    let directory = tempfile::tempdir().unwrap();
    let stats = directory.path().join("stats.json");
    let found = Vm::new(["explain", "--all", "--function", "main", "--stats"])
        .args([&stats])
        .args(["../vm/examples/swap.bx"])
        .run();
    assert_eq!((found.status, found.stderr.as_str()), (0, "490189494\n"));
    assert!(found.stdout.contains(" a           indirect: "), "{}", found.stdout);
    let forms = final_forms(&found.stdout);
    assert!(forms.iter().any(|(heading, _)| heading.contains("patchpoint")));
    for (heading, ir) in forms {
        let turn = loops(ir);
        assert!(
            !["allocate", "read.", "write.", "call", "trap"].iter().any(|word| turn.contains(word)),
            "{heading}{ir}"
        );
        assert!(turn.contains("1000000007") && !ir.contains("allocate"), "{heading}{ir}");
    }
    let stats: serde_json::Value = serde_json::from_slice(&std::fs::read(stats).unwrap()).unwrap();
    let main = stats["functions"].as_array().unwrap().iter().find(|function| function["name"] == "main").unwrap();
    assert!(main["ssa_rounds"].as_u64() >= Some(2) && main["vars"]["indirect"] == 2, "{main}");
}

#[test]
fn local_structs_and_short_arrays_become_variables() {
    let script = "
        type body = struct { at : int[2], alive : bool };
        def nudge(p : int*) { *p = *p + 3; }
        def main() {
          var b = 0 : body;
          var n = 0 : int;
          while (n < 5000) { var step = n : int; nudge(&step); nudge(&b.at[1]); b.at[0] = b.at[0] + step; n = n + 1; }
          print(b.at[0] + b.at[1]); print(b.alive);
        }";
    for (heading, ir) in final_forms(&explain(&["--tier-up-after", "500"], "main", script)) {
        assert!(!ir.contains("allocate") && !loops(ir).contains("read."), "{heading}{ir}");
    }
}

#[test]
fn a_page_of_conditions_on_known_integers_becomes_one_print() {
    fn condition(depth: u32, seed: u32) -> (String, bool) {
        let Some(depth) = depth.checked_sub(1) else {
            let tests =
                [("a < b", true), ("a + 1 == b", false), ("b % a != 0", true), ("a * b <= 20", false), ("a > 0", true)];
            let (text, holds) = tests[seed as usize % tests.len()];
            return (text.into(), holds);
        };
        let [(left, first), (right, second)] = [1, 2].map(|side| condition(depth, (seed * 7 + side * 3) % 101));
        match seed % 3 {
            0 => (format!("({left} &&\n {right})"), first && second),
            1 => (format!("({left} ||\n {right})"), first || second),
            _ => (format!("!({left} && !({right}))"), !first || second),
        }
    }
    for seed in 0..4 {
        let (text, holds) = condition(7, seed);
        let script =
            format!("def main() {{ var a = 3, b = 7 : int; if ({text}) {{ print(1); }} else {{ print(0); }} }}");
        for (heading, ir) in final_forms(&explain(&[], "main", &script)) {
            let code: Vec<_> = ir.lines().filter(|line| line.starts_with("  ")).map(str::split_whitespace).collect();
            let code: Vec<Vec<_>> = code.into_iter().map(Iterator::collect).collect();
            let [call, end] = &code[..] else { panic!("{heading}{ir}") };
            assert_eq!(
                (call[1], call[3], end[0]),
                (&*format!("{}_i64", u8::from(holds)), "bx.print_int,", "return"),
                "{ir}"
            );
        }
    }
}

/// How many tests that lead to a fault are left in the loops of `f`, in the highest tier.
fn checks_in(body: &str) -> usize {
    let script =
        format!("var table = 0 : int[100]; def f(p : int*, n : int) {{ var i = 0 : int; {body} }} def main() {{ }}");
    let explanation = explain(&[], "f", &script);
    let (_, ir) = *final_forms(&explanation).last().unwrap();
    let turn = loops(ir);
    turn.matches("trap_if").count() + turn.matches("i64.ge_u").count()
}

#[test]
fn checks_that_ranges_or_earlier_checks_prove_are_dropped() {
    assert_eq!(checks_in("while (i < 100) { table[i] = i; i = i + 1; }"), 0);
    assert_eq!(checks_in("i = 99; while (i >= 0) { table[i] = i; i = i - 1; }"), 0);
    assert_eq!(checks_in("while (i < n) { table[i * n & 63] = i; i = i + 1; }"), 0);
    assert_eq!(checks_in("var a = alloc int[n] : int*; while (i < n) { a[i] = i; i = i + 1; }"), 0);
    assert_eq!(checks_in("var a = alloc int[n] : int*; i = n - 1; while (i >= 0) { a[i] = i; i = i - 1; }"), 0);
    assert_eq!(checks_in("var a = alloc int[n] : int*; while (i < n) { a[i] = 1; i = i + n / 9; }"), 0);
    assert_eq!(checks_in("while (i < 100) { table[i] = 1; i = i + n; }"), 1);
    assert_eq!(checks_in("while (i <= 100) { table[i] = i; i = i + 1; }"), 1);
    assert_eq!(checks_in("var a = alloc int[n] : int*; while (i < n) { a[i + 1] = i; i = i + 1; }"), 1);
    // Native code checks for null before the loop.
    let null_checks = usize::from(Mode::top_tier() < Tier::Native);
    assert_eq!(checks_in("alloc int[2]; while (i < n) { p[i] = p[i] * p[i]; i = i + 1; }"), 1 + null_checks);
}
