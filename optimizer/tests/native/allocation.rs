//! The register allocator.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use bumpalo::Bump;
use fastrand::Rng;
use iced_x86::{Mnemonic, OpKind, Register};
use patchpoint_optimizer::analysis::Liveness;
use patchpoint_optimizer::ir::{Function, Value};
use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::{EnteredAt, PassOptions, Target, decode, passes};

use crate::program::Module;
use crate::{checked, compile, listing};

/// A function that shuffles `locals` values of a type, `i32` or `f64`, through nested branches and loops. With no `calls`,
/// each of its instructions is one machine instruction that needs no register of its own.
pub fn shuffle(random: &mut Rng, ty: &str, locals: usize, calls: bool) -> Module {
    let mut text = format!("(import \"\" \"\" (func $other (param {ty} {ty}) (result {ty}))) (memory 1)");
    let (as_condition, [divide, rotate]) =
        if ty == "i32" { ("", ["rem_s", "rotl"]) } else { ("(i32.trunc_sat_f64_s)", ["div", "min"]) };
    text += &format!("(func (result {ty}) (local {})", format!("{ty} ").repeat(locals));
    (0..locals).for_each(|local| write!(text, "(local.set {local} ({ty}.load (i32.const {})))", 4 * local).unwrap());
    text += "(i32.store (i32.const 0) (i32.const 0))";
    let mut depth = 0;
    for _ in 0..60 {
        let [dest, left, right] = [(); 3].map(|()| random.usize(..locals));
        let operands = format!("(local.get {left}) (local.get {right})");
        let (step, nesting) = match random.usize(..if calls { 14 } else { 10 }) {
            0 => (format!("(local.get {left}) {as_condition} if "), 1),
            1 => ("loop ".to_owned(), 1),
            2 | 3 if depth > 0 => {
                (format!("(br_if {} (local.get {left}) {as_condition}) end ", random.usize(..depth as usize)), -1)
            }
            4 => (format!("(local.set {dest} (local.get {left}))"), 0),
            10 => (format!("(local.set {dest} (call $other {operands}))"), 0),
            11 => (format!("(local.set {dest} ({ty}.{divide} {operands}))"), 0),
            12 => (format!("(local.set {dest} ({ty}.{rotate} {operands}))"), 0),
            13 if depth > 0 => ("try_table (catch_all 0) ".to_owned(), 1),
            _ => (format!("(local.set {dest} ({ty}.mul {operands}))"), 0),
        };
        text += &step;
        depth += nesting;
    }
    text += &"end ".repeat(depth as usize);
    (0..locals).for_each(|local| write!(text, "(local.get {local})").unwrap());
    Module::from_text(&format!("(module {text} {}))", format!("{ty}.mul ").repeat(locals - 1)))
}

type Graph = BTreeMap<Value, BTreeSet<Value>>;

/// Two values interfere if one is live where the other is defined.
fn interference(function: &Function) -> Graph {
    let is_wanted = |value| !function.values.is_constant(value);
    let mut liveness = Liveness::new(function, is_wanted);
    let mut live_in = function.block_table(BTreeSet::new());
    for value in function.values.ids() {
        for &block in liveness.live_in(function, value) {
            live_in[block].insert(value);
        }
    }
    let mut graph = Graph::new();
    let mut define = |value: Value, live: &BTreeSet<Value>| {
        for &other in live.iter().filter(|&&other| other != value && is_wanted(other)) {
            graph.entry(value).or_default().insert(other);
            graph.entry(other).or_default().insert(value);
        }
    };
    for data in function.blocks.iter() {
        let mut live = BTreeSet::new();
        for edge in &data.succs {
            live.extend(&live_in[edge.block]);
            live.extend(function.blocks[edge.block].phis.iter().filter_map(|phi| phi.args.get(edge.index as usize)));
        }
        for inst in data.insts.iter().rev() {
            if let Some(dest) = inst.dest {
                live.remove(&dest);
                define(dest, &live);
            }
            live.extend(&*inst.args);
        }
        data.phis.iter().filter(|phi| live.contains(&phi.dest)).for_each(|phi| define(phi.dest, &live));
    }
    graph
}

/// Colours greedily in the order of maximum cardinality search, and checks that no colouring could do with fewer.
fn chromatic_number(graph: &Graph) -> usize {
    let mut colours: BTreeMap<Value, usize> = BTreeMap::new();
    while colours.len() < graph.len() {
        let coloured = |value: &Value| graph[value].iter().filter(|other| colours.contains_key(other));
        let uncoloured = graph.keys().filter(|value| !colours.contains_key(value));
        let next = *uncoloured.max_by_key(|value| coloured(value).count()).unwrap();
        let is_clique =
            coloured(&next).all(|first| coloured(&next).all(|second| first == second || graph[first].contains(second)));
        assert!(is_clique, "the interference graph of SSA is chordal");
        let colour = (0..).find(|&colour| coloured(&next).all(|other| colours[other] != colour)).unwrap();
        colours.insert(next, colour);
    }
    colours.values().max().map_or(1, |highest| highest + 1)
}

#[test]
fn nothing_is_spilled_unless_the_graph_needs_more_colours() {
    // Twelve are allocated, of which four hold values of the caller's from start to end.
    const REGISTERS: usize = 8;
    let (mut random, mut seen) = (Rng::with_seed(1), BTreeSet::new());
    for round in 0..300 {
        let (module, options, arena) = (shuffle(&mut random, "i32", 5 + round % 7, false), checked(), Bump::new());
        let job = module.job(1, EnteredAt::Call, Target::Native, &options);
        let mut function = decode::decode(&arena, &job).unwrap();
        passes::optimize(&mut function, &job, Some(&patchpoint_optimizer::isa::x64::PROCESSOR)).unwrap();
        let colours = chromatic_number(&interference(&function));
        let spills = compile(&module, &options).spills;
        assert!(spills == 0 || colours > REGISTERS, "round {round}: {spills} spills with {colours} colours");
        seen.insert((colours, spills > 0));
    }
    assert!(seen.contains(&(REGISTERS, false)) && seen.contains(&(REGISTERS + 1, true)));
}

#[test]
fn the_checker_accepts_every_allocation() {
    let mut random = Rng::with_seed(2);
    for round in 0..400 {
        let module = shuffle(&mut random, "i32", 3 + round % 30, true);
        let options = PassOptions { level: [6, 6, 6, 3, 0][round % 5], ssa: round % 3 > 0, ..checked() };
        assert!(compile(&module, &options).instructions > 0);
    }
}

/// Which of the words that the code loads from the start of memory it reads back from its frame.
fn spilled_words(code: &NativeCode) -> BTreeSet<u64> {
    let (mut in_register, mut in_slot) = (BTreeMap::new(), BTreeMap::new());
    let mut spilled = BTreeSet::new();
    for instruction in listing(code) {
        let (first, second) = (instruction.op0_register().full_register(), instruction.op1_register().full_register());
        let offset = instruction.memory_displacement64();
        match (instruction.mnemonic(), instruction.memory_base(), instruction.op0_kind()) {
            (Mnemonic::Mov, Register::R14, OpKind::Register) => _ = in_register.insert(first, offset / 4),
            (Mnemonic::Mov, Register::RBP, OpKind::Memory) => {
                _ = in_slot.insert(offset, in_register.get(&second).copied())
            }
            (Mnemonic::Imul, Register::RBP, _) => spilled.extend(in_slot[&offset]),
            _ => {}
        }
    }
    spilled
}

#[test]
fn the_profile_decides_what_is_spilled() {
    let loads: String =
        (0..16).map(|word| format!("(local.set {} (i32.load (i32.const {})))", word + 2, 4 * word)).collect();
    let product = |words: std::ops::Range<u32>| -> String {
        words.map(|word| format!("(local.set 1 (i32.mul (local.get 1) (local.get {})))", word + 2)).collect()
    };
    let mut module = Module::from_text(&format!(
        "(module (memory 1) (func (param i32 i32) (result i32) (local {})
           {loads}
           (loop
             (if (i32.and (local.get 1) (local.get 0)) (then {}) (else {}))
             (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
           (local.get 1)))",
        "i32 ".repeat(16),
        product(0..8),
        product(8..16),
    ));
    let mut spilled = |counts: [u32; 2]| {
        module.outcomes = vec![counts.into(), vec![100_000, 1]];
        spilled_words(&compile(&module, &checked()))
    };
    let (first_is_hot, second_is_hot) = (spilled([100_000, 10]), spilled([10, 100_000]));
    assert!(first_is_hot.len() >= 6 && first_is_hot.iter().all(|&word| word >= 8), "{first_is_hot:?}");
    assert!(second_is_hot.len() >= 6 && second_is_hot.iter().all(|&word| word < 8), "{second_is_hot:?}");
}

#[test]
fn a_fast_path_saves_no_register() {
    let mut module = Module::from_text(
        "(module (import \"\" \"\" (func $other (param i32))) (func (param i32 i32) (result i32)
           (if (local.get 0) (then (call $other (local.get 1)) (call $other (local.get 1)) (call $other (local.get 1))))
           (local.get 1)))",
    );
    module.outcomes = vec![vec![1, 1000]];
    let listing = listing(&compile(&module, &checked()));
    let (fast, slow) = listing.split_at(listing.iter().position(|next| next.mnemonic() == Mnemonic::Ret).unwrap());
    assert!(fast.iter().all(|instruction| instruction.memory_base() != Register::RBP));
    assert!(slow.iter().any(|instruction| instruction.op0_register().full_register() == Register::RBX));
}

#[test]
fn huge_functions_stay_within_their_budget() {
    const ARMS: usize = 4000;
    let arm = |arm| format!("end (local.set {} (call 0 (local.get {}))) (br $top)", arm % 20, (arm + 7) % 20);
    let dispatch = format!(
        "(loop $top {} (br_table {} (local.get 0)) {}) (local.get 1)",
        "block ".repeat(ARMS),
        (0..ARMS).map(|arm| format!("{arm} ")).collect::<String>(),
        (0..ARMS).map(arm).collect::<String>(),
    );
    let step = |step| {
        format!("(if (local.get {0}) (then (local.set {1} (call 0 (local.get {0})))))", step % 20, (step + 1) % 20)
    };
    let chain = (0..50_000).map(step).collect::<String>() + "(local.get 1)";
    for (body, calls) in [(dispatch, ARMS), (chain, 50_000)] {
        let params = "i32 ".repeat(20);
        let import = "(import \"\" \"\" (func (param i32) (result i32)))";
        let module = Module::from_text(&format!("(module {import} (func (param {params}) (result i32) {body}))"));
        assert!(compile(&module, &checked()).calls.len() >= calls);
    }
}
