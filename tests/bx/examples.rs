//! The scripts in `vm/examples`.

use std::process::Command;

use patchpoint_tests::{Mode, Vm};

use crate::{folder_with, lines};

fn path(name: &str) -> String {
    format!("../vm/examples/{name}.bx")
}

#[test]
fn the_examples_that_compute() {
    let examples = [
        ("fib", "", "9227465"),
        ("collatz", "10000", "6171 261"),
        ("swap", "", "490189494"),
        ("queens", "", "724"),
        ("dictionary", "", "1 2641 1477 2 false"),
    ];
    for (name, input, expected) in examples {
        Vm::new([path(name)]).input(input).run().assert_prints(&lines(expected));
    }
}

const PROSE: &str = "\u{feff}The café, the CAFÉ and the cat.\r\nA cat; a dog? b c d e f g h i j k\r\n\r\nthe end";
const JSON: &str = " {\"a\" :[1,-2.5e+3,{},[ ]],\"b\":{\"c\":null,\"é\\n\\u00e9\":true}}\r\n";

/// The others, with their arguments and their input.
const RUNS: [(&str, &[&str], &str); 4] =
    [("words", &[], PROSE), ("life", &["8", "0"], ""), ("nbody", &["3"], ""), ("json", &[], JSON)];

/// What one of those prints, in every tier.
fn output_of(name: &str) -> String {
    let (_, arguments, input) = RUNS.into_iter().find(|run| run.0 == name).unwrap();
    let run = |options: &[String]| Vm::new(options).args([path(name)]).args(arguments).input(input).run();
    let output = run(&[]).stdout;
    Mode::tiers().iter().for_each(|mode| run(&mode.flags()).assert_prints(&output));
    output
}

#[test]
fn words_are_counted() {
    assert_eq!(output_of("words"), "4 the\n2 a\n2 cat\n1 and\n1 b\n1 c\n1 cafÉ\n1 café\n1 d\n1 dog\n");
}

#[test]
fn a_glider_moves_by_one_cell_in_four_generations() {
    let output = output_of("life");
    let alive = |picture: &str| -> Vec<(usize, usize)> {
        let cells = |(y, line): (usize, &str)| -> Vec<_> {
            line.chars().step_by(2).enumerate().filter(|&(_, cell)| cell == '█').map(|(x, _)| (y, x)).collect()
        };
        picture.lines().enumerate().flat_map(cells).collect()
    };
    let pictures: Vec<_> = output.split("\x1b[H").skip(1).map(alive).collect();
    let glider = |moved: usize| [(0, 1), (1, 2), (2, 0), (2, 1), (2, 2)].map(|(y, x)| (y + moved, x + moved));
    assert_eq!(pictures.len(), 9);
    assert_eq!([&pictures[0], &pictures[4], &pictures[8]], [&glider(0), &glider(1), &glider(2)]);
}

#[test]
fn the_planets_keep_their_energy() {
    let output = output_of("nbody");
    let energies: Vec<f64> = output.lines().map(|line| line.split_once(": ").unwrap().1.parse().unwrap()).collect();
    let [first, last] = energies[..] else { panic!("{output}") };
    assert!((first + 0.1694).abs() < 1e-4 && first != last && (first - last).abs() < 1e-4, "{output}");
}

#[test]
fn json_is_laid_out_or_refused() {
    let expected = r#"{
  "a": [
    1,
    -2.5e+3,
    {},
    []
  ],
  "b": {
    "c": null,
    "é\n\u00e9": true
  }
}
"#;
    assert_eq!(output_of("json"), expected);
    let folder = folder_with(&[("a.json", &format!("\u{feff}{JSON}"))]);
    let grant = format!("{}::.", folder.path().display());
    Vm::new(["--dir", &grant, &path("json"), "a.json"]).run().assert_prints(expected);
    for (input, at) in [("[1,]", 3), ("{\"a\" 1}", 5), ("01", 1), ("\"\\x\"", 2), ("", 0)] {
        let found = Vm::new([path("json")]).input(input).run();
        assert_eq!(
            (found.status, found.stdout, found.stderr),
            (1, "".into(), format!("this is not JSON from byte {at} on\n"))
        );
    }
}

const RUN_ON_NODE: &str = r#"
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const wasi = new WASI({ version: "preview1", args: process.argv.slice(2), preopens: { ".": "." } });
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), wasi.getImportObject());
process.exitCode = wasi.start(instance);
"#;

#[test]
#[ignore = "needs Node 24"]
fn built_examples_print_the_same_on_node() {
    let folder = folder_with(&[("run.mjs", RUN_ON_NODE), ("a.json", JSON)]);
    let from_file: (_, &[_], _) = ("json", &["a.json"], "");
    for (name, arguments, input) in RUNS.into_iter().chain([from_file]) {
        Vm::new(["build", &path(name), "-o"]).args([folder.path().join("a.wasm")]).run().assert_prints("");
        let node = Vm::from(Command::new("node")).args(["--no-warnings", "run.mjs", "a.wasm"]);
        node.args(arguments).current_dir(&folder).input(input).run().assert_prints(&output_of(name));
    }
}
