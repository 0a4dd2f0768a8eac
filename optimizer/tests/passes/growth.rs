//! Functions that are large in one way stay within their budget, which is linear in their size.

use bumpalo::Bump;
use patchpoint_optimizer::{Entry, Error, Options, Target, decode, passes};

use crate::program::Module;

const COUNT: usize = 10_000;

#[test]
fn large_functions_stay_within_their_budget() {
    let each = |part: fn(usize) -> String| (0..COUNT).map(part).collect::<String>();
    let (open, close) = ("block ".repeat(COUNT), "end ".repeat(COUNT));
    let arms =
        each(|arm| format!("end call $get if i32.const {} local.set 0 br {} end ", arm * 7 % COUNT, COUNT - arm));
    for (shape, body) in [
        (
            "diamonds",
            each(|local| format!("call $get if call $get local.set {local} end local.get {local} call $use ")),
        ),
        (
            "nested blocks",
            format!("{open} {}", each(|_| "call $get local.tee 1 br_if 0 local.get 1 call $use end ".into())),
        ),
        ("one exit", format!("block {} end local.get 1 call $use", each(|_| "call $get local.tee 1 br_if 0 ".into()))),
        ("copies", each(|local| format!("local.get {local} local.tee {} call $use ", local + 1))),
        (
            "handlers",
            each(|_| {
                "block try_table (catch_all 0) call $get local.tee 1 call $use end end local.get 1 call $use ".into()
            }),
        ),
        ("inlined calls", each(|_| "local.get 1 call $small local.set 1 ".into()) + "local.get 1 call $use"),
        ("selector jumps", format!("loop {open} local.get 0 br_table {} {arms} end", each(|arm| format!("{arm} ")))),
        ("empty blocks", format!("{open} local.get 0 br_table {} {close}", each(|arm| format!("{arm} ")))),
    ] {
        assert_eq!(optimize(&body), [Ok(()), Ok(())], "{shape}");
    }
}

#[test]
fn quadratic_frontiers_end_in_the_budget() {
    let body = "loop call $get local.set 1 ".repeat(COUNT) + &"local.get 1 br_if 0 end ".repeat(COUNT);
    assert_eq!(optimize(&body), [Err(Error::OverBudget), Err(Error::OverBudget)]);
}

fn optimize(body: &str) -> [Result<(), Error>; 2] {
    let module = Module::from_text(&format!(
        r#"(import "host" "get" (func $get (result i32))) (import "host" "use" (func $use (param i32)))
        (func $small (param i32) (result i32) (i32.clz (local.get 0)))
        (func (param i32) (local {}) {body})"#,
        "i32 ".repeat(COUNT)
    ));
    let options = Options { verify: false, ..Options::default() };
    [Target::Bytecode { profiling: true }, Target::Native].map(|target| {
        let job = module.job(3, Entry::Call, target, &options);
        passes::optimize(&mut decode::decode(&Bump::new(), &job)?, &job).map(drop)
    })
}
