//! Values of random types through two components and back, and values that break the rules.

use fastrand::Rng;
use patchpoint::component::{CanonicalTrap, Linker, Type, Val};
use patchpoint::{Engine, Store};
use patchpoint_tests::{Mode, seeds};

use crate::{ALLOCATOR, instantiate, trap};

const ENCODINGS: [&str; 3] = ["utf8", "utf16", "latin1+utf16"];

/// A type's name and its flat form, which the validator holds against the core code.
type Made = (String, Vec<&'static str>);

/// Adds the definitions of a random type to `all`, where the one at N is `$tN`.
fn random_type(random: &mut Rng, depth: u32, all: &mut Vec<String>) -> Made {
    const SIMPLE: [&str; 13] =
        ["bool", "s8", "u8", "s16", "u16", "s32", "u32", "char", "s64", "u64", "f32", "f64", "string"];
    let kind = random.usize(if depth == 0 { 0..13 } else { 5..28 });
    let count = [1, 1, 2, random.usize(1..6), random.usize(1..6)][if kind < 13 { 0 } else { kind % 5 }];
    let parts: Vec<_> =
        (0..if (13..25).contains(&kind) { count } else { 0 }).map(|_| random_type(random, depth - 1, all)).collect();
    let listed = |show: fn(usize, &str) -> String| {
        parts.iter().enumerate().map(|(index, part)| show(index, &part.0)).collect::<String>()
    };
    let names = |count| (0..count).map(|index| format!(r#" "n{index}""#)).collect::<String>();
    let (concatenated, mut joined) = (parts.iter().flat_map(|part| part.1.clone()).collect(), vec!["i32"]);
    for (position, ty) in parts.iter().flat_map(|part| (1..).zip(&part.1)) {
        match joined.get_mut(position) {
            None => joined.push(ty),
            Some(old) if old != ty => *old = if old.ends_with("32") && ty.ends_with("32") { "i32" } else { "i64" },
            Some(_) => {}
        }
    }
    let (definition, flat) = match kind {
        0..13 => {
            return (
                SIMPLE[kind].into(),
                [&["i32"][..], &["i64"], &["i64"], &["f32"], &["f64"], &["i32", "i32"]][kind.saturating_sub(7)].into(),
            );
        }
        15 | 20 | 21 => (format!("(list {})", parts[0].0), vec!["i32"; 2]),
        16 => (format!("(option {})", parts[0].0), joined),
        17 | 22 => (format!("(result {} (error {}))", parts[0].0, parts[1].0), joined),
        13 | 18 => (format!("(record {})", listed(|index, ty| format!(r#"(field "f{index}" {ty})"#))), concatenated),
        23 => (format!("(tuple {})", listed(|_, ty| format!("{ty} "))), concatenated),
        14 | 19 | 24 => {
            (format!(r#"(variant (case "none") {})"#, listed(|index, ty| format!(r#"(case "c{index}" {ty})"#))), joined)
        }
        25 => (format!("(enum {})", names([1, 3, 256, 257][random.usize(..4)])), vec!["i32"]),
        _ => (format!("(flags {})", names(random.usize(1..=32))), vec!["i32"]),
    };
    all.push(definition);
    (format!("$t{}", all.len() - 1), flat)
}

fn random_value(random: &mut Rng, ty: &Type) -> Val {
    let (bits, length) = (random.u64(..), random.usize(..5));
    let letter = |random: &mut Rng| random.char(..=['\x7f', 'ÿ', '\u{ffff}', char::MAX][bits as usize % 4]);
    let mut payload = |ty: Option<Type>| ty.map(|ty| Box::new(random_value(random, &ty)));
    match ty {
        Type::Bool => Val::Bool(bits & 1 == 1),
        Type::S8 => Val::S8(bits as _),
        Type::U8 => Val::U8(bits as _),
        Type::S16 => Val::S16(bits as _),
        Type::U16 => Val::U16(bits as _),
        Type::S32 => Val::S32(bits as _),
        Type::U32 => Val::U32(bits as _),
        Type::S64 => Val::S64(bits as _),
        Type::U64 => Val::U64(bits),
        Type::Float32 => Val::Float32(bits as i32 as f32 / 7.0),
        Type::Float64 => Val::Float64(bits as i64 as f64 / 7.0),
        Type::Char => Val::Char(letter(random)),
        Type::String => Val::String((0..2 * length).map(|_| letter(random)).collect()),
        Type::List(list) => Val::List((0..length).map(|_| random_value(random, &list.ty())).collect()),
        Type::Record(record) => {
            Val::Record(record.fields().map(|it| (it.name.into(), random_value(random, &it.ty))).collect())
        }
        Type::Tuple(tuple) => Val::Tuple(tuple.types().map(|ty| random_value(random, &ty)).collect()),
        Type::Variant(variant) => {
            let case = variant.cases().nth(bits as usize % variant.cases().len()).unwrap();
            Val::Variant(case.name.into(), payload(case.ty))
        }
        Type::Enum(names) => {
            Val::Enum(names.names().nth(names.names().len() - 1 - length % names.names().len()).unwrap().into())
        }
        Type::Option(option) => Val::Option(payload((length > 0).then(|| option.ty()))),
        Type::Result(result) => {
            Val::Result(if length < 3 { Ok(payload(result.ok())) } else { Err(payload(result.err())) })
        }
        Type::Flags(flags) => Val::Flags(flags.names().filter(|_| random.bool()).map(String::from).collect()),
        other => panic!("no {other} is made"),
    }
}

/// Two components in a row, each of which passes its argument on to its import `next` and gives back the result. Between the two, the
/// inner one runs `meddling`.
fn chain(definitions: &[String], (ty, flat): &Made, encodings: [&str; 2], meddling: &str) -> String {
    let types: String = (0..)
        .zip(definitions)
        .map(|(n, it)| format!(r#"(type $d{n} {it}) (import "t{n}" (type $t{n} (eq $d{n})))"#))
        .collect();
    let imports = format!(r#"{types} (import "next" (func $next (param "x" {ty}) (result {ty})))"#);
    let params = if flat.len() > 16 { vec!["i32"] } else { flat.clone() };
    let (arguments, params) =
        ((0..params.len()).map(|index| format!("(local.get {index})")).collect::<String>(), params.join(" "));
    let (place, rest, result) = if flat.len() > 1 {
        ("(i32.const 16)", "(param i32)".into(), "i32")
    } else {
        ("", format!("(result {})", flat[0]), flat[0])
    };
    let link = |name: &str, next: &str, encoding: &str, meddling: &str| {
        let options = format!(
            r#"(memory (core memory $heap "memory")) (realloc (core func $heap "cabi_realloc")) string-encoding={encoding}"#
        );
        let given: String = (0..definitions.len()).map(|n| format!(r#"(with "t{n}" (type $t{n}))"#)).collect();
        format!(
            r#"(component ${name} {imports}
                 (core module $heap {ALLOCATOR}) (core instance $heap (instantiate $heap))
                 (core func $next (canon lower (func $next) {options}))
                 (core module $code (import "" "next" (func $next (param {params}) {rest})) (import "heap" "memory" (memory 1))
                   (func (export "f") (param {params}) (result {result}) (call $next {arguments} {place}) {meddling} {place}))
                 (core instance $code (instantiate $code (with "" (instance (export "next" (func $next)))) (with "heap" (instance $heap))))
                 (func (export "f") (param "x" {ty}) (result {ty}) (canon lift (core func $code "f") {options})))
               (instance ${name} (instantiate ${name} {given} (with "next" (func {next}))))"#
        )
    };
    let (inner, outer) =
        (link("inner", "$next", encodings[0], meddling), link("outer", r#"$inner "f""#, encodings[1], ""));
    format!(r#"(component {imports} {inner} {outer} (export "f" (func $outer "f")))"#)
}

/// Sends values along a chain to the host, which must see them as they were, and gives each with what came back.
fn send(engine: &Engine, text: &str, values: impl FnOnce(&Type) -> Vec<Val>) -> Vec<(Val, patchpoint::Result<Val>)> {
    let (mut store, mut linker) = (Store::new(engine, Val::Bool(false)), Linker::<Val>::new(engine));
    let echo = linker.root().func_new("next", |store, _, params, results| {
        assert_eq!(params[0], *store.data());
        results.clone_from_slice(params);
        Ok(())
    });
    echo.unwrap();
    let function = instantiate(&mut store, &linker, text).get_func(&store, "f").unwrap();
    let values = values(&function.ty(&store).params().next().unwrap().1);
    let call = |value: Val| {
        let mut results = [Val::Bool(false)];
        *store.data_mut() = value.clone();
        let outcome = function.call(&mut store, std::slice::from_ref(&value), &mut results);
        (value, outcome.map(|()| results[0].clone()))
    };
    values.into_iter().map(call).collect()
}

fn random_chain(random: &mut Rng, meddling: &str) -> String {
    let mut definitions = Vec::new();
    let ty = random_type(random, 3, &mut definitions);
    chain(&definitions, &ty, [(); 2].map(|()| ENCODINGS[random.usize(..3)]), meddling)
}

#[test]
fn random_values_of_random_types_come_back_as_they_were() {
    let engines = Mode::tiers().map(|mode| mode.engine());
    for seed in seeds(0..400) {
        let random = &mut Rng::with_seed(seed);
        let text = random_chain(random, "");
        for (value, back) in send(&engines[seed as usize % engines.len()], &text, |ty| {
            (0..8).map(|_| random_value(random, ty)).collect()
        }) {
            assert_eq!(back.unwrap(), value, "seed {seed}");
        }
    }
}

#[test]
fn a_value_reads_back_from_its_text() {
    for seed in seeds(0..100) {
        let random = &mut Rng::with_seed(seed);
        send(&Engine::default(), &random_chain(random, ""), |ty| {
            let value = random_value(random, ty);
            assert_eq!(Val::from_wave(ty, &value.to_wave().unwrap()).unwrap(), value, "seed {seed}");
            Vec::new()
        });
    }
}

#[test]
fn a_damaged_result_is_another_value_or_a_trap() {
    let (engine, mut traps) = (Engine::default(), 0);
    for seed in seeds(0..400) {
        let random = &mut Rng::with_seed(seed);
        let store = |_| {
            format!(
                "(i32.store8 (i32.const {}) (i32.const {}))",
                [16, 4096][random.usize(..2)] + random.usize(..24),
                random.u8(..)
            )
        };
        let meddling: String = (0..6).map(store).collect();
        if let (_, Err(error)) =
            send(&engine, &random_chain(random, &meddling), |ty| vec![random_value(random, ty)]).remove(0)
        {
            assert!(error.is::<CanonicalTrap>(), "seed {seed}: {error}");
            traps += 1;
        }
    }
    assert!(traps > 0);
}

#[test]
fn bad_pointers_lengths_cases_and_strings_trap_and_end_the_instance() {
    let span = |start: u32, length: u32| {
        format!("(i32.store (i32.const 16) (i32.const {start})) (i32.store (i32.const 20) (i32.const {length}))")
    };
    let holding = |bits: u32, length| format!("(i32.store (i32.const 64) (i32.const {bits})) {}", span(64, length));
    let cases = [
        ("string", "utf8", span(65_535, 2), CanonicalTrap::OutOfBounds),
        ("string", "utf8", span(u32::MAX, 2), CanonicalTrap::OutOfBounds),
        ("string", "utf8", span(0, u32::MAX), CanonicalTrap::TooLong),
        ("string", "utf8", holding(0x80c0, 2), CanonicalTrap::InvalidString),
        ("string", "utf16", holding(0x0041_d800, 2), CanonicalTrap::InvalidString),
        ("string", "utf16", span(1, 0), CanonicalTrap::Unaligned),
        ("string", "latin1+utf16", holding(0xdc00, 1 << 31 | 1), CanonicalTrap::InvalidString),
        ("(list u64)", "utf8", span(4, 0), CanonicalTrap::Unaligned),
        ("(list u64)", "utf8", span(0, 1 << 29), CanonicalTrap::TooLong),
        ("(list u64)", "utf8", span(65_528, 2), CanonicalTrap::OutOfBounds),
        ("(list char)", "utf8", holding(0xd800, 1), CanonicalTrap::InvalidChar),
        ("(list (option u8))", "utf8", holding(2, 1), CanonicalTrap::InvalidCase),
    ];
    for mode in Mode::tiers() {
        for (ty, encoding, meddling, expected) in &cases {
            let text = chain(&[], &(ty.to_string(), vec!["i32"; 2]), [encoding, "utf8"], meddling);
            let empty = if *ty == "string" { Val::String(String::new()) } else { Val::List(Vec::new()) };
            let traps: Vec<_> =
                send(&mode.engine(), &text, |_| vec![empty; 2]).into_iter().map(|(_, back)| trap(back)).collect();
            assert_eq!(traps, [*expected, CanonicalTrap::CannotEnter], "{mode}: {meddling}");
        }
    }
}

#[test]
fn lists_that_share_their_elements_cannot_fill_the_hosts_memory() {
    let text = r#"(component
        (core module $code (memory (export "memory") 1)
          (func (export "f") (result i32) (local $at i32)
            (loop $again
              (i64.store (local.get $at) (i64.const 0x2000_0000_0000))
              (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 65536))))
            (i32.const 0)))
        (core instance $code (instantiate $code))
        (func (export "f") (result (list (list (list u64)))) (canon lift (core func $code "f") (memory (core memory $code "memory")))))"#;
    let mut store = Store::<()>::default();
    let linker = Linker::new(store.engine());
    store.set_hostcall_fuel(10 << 20);
    let typed =
        instantiate(&mut store, &linker, text).get_typed_func::<(), (Vec<Vec<Vec<u64>>>,)>(&store, "f").unwrap();
    assert_eq!(trap(typed.call(&mut store, ())), CanonicalTrap::TooMuchForHost);
    let untyped = instantiate(&mut store, &linker, text).get_func(&store, "f").unwrap();
    assert_eq!(trap(untyped.call(&mut store, &[], &mut [Val::Bool(false)])), CanonicalTrap::TooMuchForHost);
}

#[test]
fn realloc_is_called_as_the_abi_prescribes() {
    let cases: [(&str, &str, &[u32]); 6] = [
        ("utf8", "aé", &[3]),
        ("utf16", "ab", &[4]),
        ("utf16", "aé", &[6, 4]),
        ("latin1+utf16", "ab", &[2]),
        ("latin1+utf16", "aé", &[3, 2]),
        ("latin1+utf16", "a€", &[4, 8, 4]),
    ];
    for (encoding, string, sizes) in cases {
        let text = format!(
            r#"(component
                 (core module $code (memory (export "memory") 1) (data (i32.const 0) "\08")
                   (func (export "realloc") (param i32 i32 i32 i32) (result i32)
                     (i32.store offset=8 (i32.shl (i32.load (i32.const 4)) (i32.const 2)) (local.get 3))
                     (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 1)))
                     (i32.const 100))
                   (func (export "f") (param i32 i32) (result i32) (i32.const 0)))
                 (core instance $code (instantiate $code))
                 (func (export "f") (param "s" string) (result (list u32)) (canon lift (core func $code "f")
                   (memory (core memory $code "memory")) (realloc (core func $code "realloc")) string-encoding={encoding})))"#
        );
        let mut store = Store::<()>::default();
        let linker = Linker::new(store.engine());
        let function =
            instantiate(&mut store, &linker, &text).get_typed_func::<(&str,), (Vec<u32>,)>(&store, "f").unwrap();
        assert_eq!(function.call(&mut store, (string,)).unwrap().0, sizes, "{encoding} {string}");
    }
}
