//! What the parser and the checker say of faulty text.

use bumpalo::Bump;
use patchpoint_optimizer::ir;

use crate::program::Module;

/// The fault in a function from `i32` to `i32`, whose lines are separated by `|`.
fn fault(text: &str) -> String {
    let (module, arena) = (Module::from_text("(func (param i32) (result i32) unreachable)"), Bump::new());
    match ir::parse(&arena, &text.replace('|', "\n")) {
        Ok(function) => patchpoint_optimizer::analysis::check(&function, &module.info).expect_err(text),
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_parser_names_the_line_and_the_word() {
    for (text, expected) in [
        ("", "line 1: expected a block, such as `b0:`"),
        ("b1:", "line 1: expected `b0`, found `b1`"),
        ("b0:| v1 = i32.plus 1, 2", "line 2: there is no operation `i32.plus` without immediates"),
        ("b0:| v1 = param[0", "line 2: expected a number at the end of the line"),
        ("b0:| jump -> b7", "line 2: expected a block of this function, found `b7`"),
        ("b0:| return $3", "line 2: expected a variable that is declared, found `$3`"),
        ("b0:| return 4294967296", "line 2: expected a value, found `4294967296`"),
        ("b0:| return v99999999999", "line 2: expected a value, found `v99999999999`"),
        ("variable $1: i33", "line 1: expected a type, found `i33`"),
        ("b0:| jump -> b1|b1:| v1 = phi b1 0| return v1", "line 4: the phi has no argument for b0"),
    ] {
        assert_eq!(fault(text), expected);
    }
}

#[test]
fn the_checker_names_the_broken_invariant() {
    for (text, expected) in [
        ("b0:| v1 = copy 0", "in b0, the last instruction is no terminator"),
        ("b0:| branch 1 -> b1|b1:| return 0", "in b0, there are 1 successors, not 2"),
        ("b0:| return 0|b1:| return 0", "in b1, no edge comes from an earlier block"),
        (
            "b0:| jump -> b1|b1: landing| return 0",
            "in b0, only an exception leads to a landing block, unlike the edge 0",
        ),
        ("b0:| return 0_i64", "in b0, `return 0_i64` should have the operands [I32]"),
        ("b0:| v1 = copy 0| v2 = param[0]| return v2", "in b0, `v2: i32 = param[0]` does not lead the entry block"),
        ("b0:| v1 = result[0]| return v1", "in b0, `v1: i32 = result[0]` does not follow its call"),
        ("b0:| v1 = copy 0| v1 = copy 1| return v1", "in b0, v1 is assigned again"),
        (
            "b0:| branch 1 -> b1, b2|b1:| v1 = copy 0| jump -> b2|b2:| return v1",
            "in b2, no definition of v1 dominates its use",
        ),
        ("variable $1: i32|b0:| return $1", "$1 is read before it is assigned"),
        (
            "variable $1: i32|b0:| jump -> b1|b1:| $1.2 = phi b0 0| return 0",
            "in b1, the phi $1.2 joins different variables",
        ),
        (
            "variable $1: i32|b0:| $1.2 = param[0]| $1.3 = copy 1| return $1.2",
            "in b0, $1.2 is live while its variable holds $1.3",
        ),
    ] {
        assert_eq!(fault(text), expected);
    }
}
