//! Modules that are compiled ahead of time. The `behaviour` and `spec` suites also run all their scripts from images.

use std::fs;

use patchpoint::{
    Config, Engine, Error, Instance, InvalidModule, Module, Precompiled, Result, Store, Tier, Trap, WasmBacktrace, text,
};
use patchpoint_tests::{Mode, fuzz};

const PROGRAM: &str = r#"(module
    (type $pair (struct (field i32) (field (ref null $pair))))
    (tag $oops (param i32))
    (memory 1) (data (i32.const 8) "\07")
    (table funcref (elem $load $divide))
    (func $load (param i32) (result i32) (i32.load (local.get 0)))
    (func $divide (param i32) (result i32) (i32.div_u (i32.const 84) (local.get 0)))
    (func $small (param i32 i32) (result i32) (call_indirect (param i32) (result i32) (local.get 0) (local.get 1)))
    (func $sum (export "sum") (param $n i32) (result i32) (local $sum i32)
      (loop (local.set $sum (i32.add (local.get $sum) (call $small (i32.const 8) (i32.const 0))))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (local.get $sum))
    (func $read (export "read") (param i32) (result i32) (call $small (local.get 0) (i32.const 0)))
    (func $share (export "share") (param i32) (result i32) (call $small (local.get 0) (i32.const 1)))
    (func $throw (param i32) (result i32) (if (local.get 0) (then (throw $oops (local.get 0)))) (i32.const -1))
    (func $catch (export "catch") (param i32) (result i32)
      (block $caught (result i32) (try_table (catch $oops $caught) (return (call $throw (local.get 0)))) (unreachable)))
    (func $list (export "list") (param $n i32) (result i32) (local $head (ref null $pair)) (local $sum i32)
      (loop (local.set $head (struct.new $pair (local.get $n) (local.get $head)))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (loop (local.set $sum (i32.add (local.get $sum) (struct.get $pair 0 (local.get $head))))
        (br_if 0 (i32.eqz (ref.is_null (local.tee $head (struct.get $pair 1 (local.get $head)))))))
      (local.get $sum))
    (func $depth (export "depth") (param i32) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.add (call $depth (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
        (else (i32.const 0)))))"#;

const CALLS: [(&str, i32); 10] = [
    ("sum", 50),
    ("read", 8),
    ("read", 65535),
    ("share", 2),
    ("share", 0),
    ("catch", 0),
    ("catch", 9),
    ("list", 40),
    ("depth", 1000),
    ("depth", -1),
];

fn call(module: &Module, name: &str, argument: i32) -> Result<i32> {
    let mut store = Store::new(module.engine(), ());
    let _ = store.set_fuel(u64::MAX);
    store.set_epoch_deadline(1);
    Instance::new(&mut store, module, &[])?.get_typed_func::<i32, i32>(&store, name)?.call(&mut store, argument)
}

/// Each call's result, or its trap with the backtrace.
fn outcomes(module: &Module) -> Vec<String> {
    CALLS.iter().map(|&(name, argument)| format!("{:?}", call(module, name, argument))).collect()
}

fn engine(change: impl FnOnce(&mut Config) -> &mut Config) -> Engine {
    Engine::new(change(Mode::default().config().max_wasm_stack(256 << 10))).unwrap()
}

fn expected() -> Vec<String> {
    let outcomes = outcomes(&Module::new(&engine(|config| config.max_tier(Tier::Stack)), PROGRAM).unwrap());
    assert_eq!([&outcomes[0], &outcomes[6], &outcomes[7]], ["Ok(350)", "Ok(9)", "Ok(820)"]);
    outcomes
}

fn load(engine: &Engine, image: &[u8]) -> Result<Module> {
    // SAFETY: each image here is genuine, or damaged at random, which its checksums find.
    unsafe { Module::deserialize(engine, image) }
}

/// An image with no profile, whose code is all linked, and one in which only what `sum` calls is.
fn images(engine: &Engine, text: &str) -> [Vec<u8>; 2] {
    let module = Module::new(engine, text).unwrap();
    let plain = module.serialize().unwrap();
    call(&module, "sum", 1000).unwrap();
    [plain, module.serialize().unwrap()]
}

fn has_native_code() -> bool {
    Mode::top_tier() == Tier::Native
}

#[test]
fn an_image_behaves_as_its_module_does() {
    for engine in [engine(|config| config), engine(|config| config.gc_stress(true).epoch_interruption(true))] {
        for image in images(&engine, PROGRAM) {
            let module = load(&engine, &image).unwrap();
            assert_eq!((module.is_precompiled(), outcomes(&module)), (has_native_code(), expected()));
            let stats = module.stats();
            assert!(
                !has_native_code() || stats.iter().all(|function| function.cached && function.tier == Tier::Native)
            );
            // It can be compiled again, for what it has counted since.
            assert_eq!(outcomes(&load(&engine, &module.serialize().unwrap()).unwrap()), expected());
        }
    }
}

#[test]
fn only_the_functions_that_ran_before_are_loaded_ahead_of_their_calls() {
    let engine = engine(|config| config);
    let names = |module: &Module| module.stats().into_iter().filter_map(|function| function.name).collect::<Vec<_>>();
    let [plain, profiled] = images(&engine, PROGRAM).map(|image| load(&engine, &image).unwrap());
    if has_native_code() {
        assert_eq!((names(&plain).len(), names(&profiled)), (10, ["load", "small", "sum"].map(String::from).into()));
        assert_eq!(call(&profiled, "depth", 3).unwrap(), 3);
        assert_eq!(names(&profiled), ["load", "small", "sum", "depth"]);
    }
}

#[test]
fn fuel_is_counted_as_in_tier_0() {
    let left = |module: &Module| {
        let mut store = Store::new(module.engine(), ());
        store.set_fuel(1000).unwrap();
        let sum = Instance::new(&mut store, module, &[]).unwrap().get_typed_func::<i32, i32>(&store, "sum").unwrap();
        sum.call(&mut store, 20).unwrap();
        let left = store.get_fuel().unwrap();
        assert_eq!(sum.call(&mut store, 1000).unwrap_err().downcast_ref(), Some(&Trap::OutOfFuel));
        left
    };
    let expected =
        left(&Module::new(&engine(|config| config.consume_fuel(true).max_tier(Tier::Stack)), PROGRAM).unwrap());
    let (metered, plain) = (engine(|config| config.consume_fuel(true)), engine(|config| config));
    for (maker, fits) in [(&metered, has_native_code()), (&plain, false)] {
        for module in images(maker, PROGRAM).map(|image| load(&metered, &image).unwrap()) {
            assert_eq!((module.is_precompiled(), left(&module)), (fits, expected));
        }
    }
}

#[test]
fn with_other_settings_the_module_inside_runs() {
    let image = engine(|config| config).precompile_module(PROGRAM.as_bytes()).unwrap();
    let others = [
        engine(|config| config.epoch_interruption(true)),
        engine(|config| config.max_tier(Tier::Bytecode)),
        engine(|config| config.only_functions(0..2)),
    ];
    for module in others.map(|engine| load(&engine, &image).unwrap()) {
        assert_eq!((module.is_precompiled(), outcomes(&module)), (false, expected()));
    }
}

/// The first release with images wrote it, of [`PROGRAM`] and with a profile. Never make it anew.
const FORMAT_1: &[u8] = include_bytes!("images/format-1.cwasm");

#[test]
fn an_image_of_format_1_from_another_build_runs() {
    let engine = engine(|config| config);
    let module = load(&engine, FORMAT_1).unwrap();
    let again = load(&engine, &module.serialize().unwrap()).unwrap();
    assert_eq!((module.is_precompiled(), outcomes(&module)), (false, expected()));
    // Its profile says which three functions to link.
    assert_eq!(again.stats().len(), if has_native_code() { 3 } else { 0 });

    let mut later = FORMAT_1.to_vec();
    later[8] = 2;
    assert!(load(&engine, &later).unwrap_err().to_string().contains("has format 2, and this release reads format 1"));
}

#[test]
fn an_image_and_a_module_are_not_taken_for_each_other() {
    let (engine, binary) = (Engine::default(), text::assemble(PROGRAM.as_bytes()).unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, FORMAT_1).unwrap();
    let refusals = [
        Module::new(&engine, FORMAT_1).map(drop),
        Module::from_binary(&engine, FORMAT_1).map(drop),
        Module::from_file(&engine, &file).map(drop),
        Module::validate(&engine, FORMAT_1),
    ];
    assert!(refusals.into_iter().all(|refusal| refusal.unwrap_err().to_string().contains("precompiled image")));
    assert!(load(&engine, &binary).unwrap_err().to_string().contains("not an image"));
    assert_eq!([FORMAT_1, &binary, b""].map(Engine::detect_precompiled), [Some(Precompiled::Module), None, None]);
    assert_eq!(Engine::detect_precompiled_file(&file).unwrap(), Some(Precompiled::Module));
}

#[test]
fn an_invalid_function_has_no_image_although_validation_is_lazy() {
    let module = Module::new(&engine(|config| config.lazy_validation(true)), "(func (result i32))").unwrap();
    assert!(module.serialize().unwrap_err().is::<InvalidModule>());
}

#[test]
fn progress_reaches_its_end_and_the_threads_do_not_change_the_image() {
    let engine = engine(|config| config);
    let module = Module::new(&engine, padded()).unwrap();
    let mut reports = Vec::new();
    let image = module.serialize_with_progress(|done, total| reports.push((done, total))).unwrap();
    assert!(reports.is_sorted() && reports.last().is_some_and(|(done, total)| done == total) == has_native_code());
    assert!(image == module.serialize().unwrap());
}

/// [`PROGRAM`] with so much more code and data that its image's file stays open, and its bodies fill several pieces.
fn padded() -> String {
    let filler = format!("(func {})", "(drop (f64.const 1))".repeat(2000));
    let with_filler = PROGRAM.replacen("(func $depth", &format!("{0}{0} (func $depth", filler.repeat(2)), 1);
    let rest = format!(r#"{}(data "{}"))"#, filler.repeat(2), "x".repeat(300_000));
    with_filler.strip_suffix(')').unwrap().to_owned() + &rest
}

fn is_damage(error: &Error) -> bool {
    error.is::<InvalidModule>() && error.to_string().contains("image")
}

#[test]
fn damage_shows_at_the_first_call_that_needs_the_damaged_part() {
    let engine = engine(|config| config);
    let [_, sound] = images(&engine, &padded());
    if !has_native_code() {
        return;
    }
    let mut image = sound.clone();
    *image.last_mut().unwrap() ^= 1;
    let module = load(&engine, &image).unwrap();
    assert_eq!(call(&module, "sum", 2).unwrap(), 14);
    assert!(is_damage(&call(&module, "depth", 2).unwrap_err()));

    // A body is read only if the function has to run in tier 0, as it does on a full stack.
    let mut image = sound;
    let recursion = [0x20, 0, 0x41, 1, 0x6b, 0x10];
    let at = image.windows(recursion.len()).position(|bytes| bytes == recursion).unwrap();
    image[at + 3] = 2;
    let module = load(&engine, &image).unwrap();
    assert_eq!(call(&module, "depth", 10).unwrap(), 10);
    assert!(is_damage(&call(&module, "depth", -1).unwrap_err()));
    assert!(is_damage(&module.serialize().unwrap_err()));
}

#[test]
fn rewriting_its_file_changes_nothing_for_a_loaded_image() {
    let (engine, file) = (engine(|config| config), tempfile::NamedTempFile::new().unwrap());
    let [_, image] = images(&engine, &padded());
    for replacement in [vec![], vec![0xcc; image.len() + 1]] {
        fs::write(&file, &image).unwrap();
        // SAFETY: the image is genuine when it is opened.
        let module = unsafe { Module::deserialize_file(&engine, &file) }.unwrap();
        fs::write(&file, replacement).unwrap();
        assert_eq!(
            [("sum", 2), ("catch", 5), ("depth", 7)].map(|(name, n)| call(&module, name, n).unwrap()),
            [14, 5, 7]
        );
        let error = call(&module, "share", 0).unwrap_err();
        assert_eq!(error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].func_name(), Some("divide"));
    }
}

#[test]
fn fuzzing_an_image_gives_an_error_or_the_right_answers() {
    let (engine, expected) = (engine(|config| config), expected());
    let mut sound = images(&engine, PROGRAM).to_vec();
    sound.push(FORMAT_1.into());
    fuzz(0..1000, &sound, |image, _| {
        let module = match load(&engine, image) {
            Ok(module) => module,
            Err(error) => {
                assert!(is_damage(&error), "{error}");
                return false;
            }
        };
        // The last call fills the stack, which takes long.
        for (&(name, argument), expected) in CALLS.iter().zip(&expected).take(CALLS.len() - 1) {
            let outcome = call(&module, name, argument);
            assert!(outcome.as_ref().is_err_and(is_damage) || format!("{outcome:?}") == *expected, "{outcome:?}");
        }
        true
    });
}

/// So large a block is read on another thread.
#[test]
fn a_large_block_is_checked_like_a_small_one() {
    const FUNCTIONS: i32 = 20_000;
    let engine = Engine::new(Config::new().verify(false)).unwrap();
    let functions: String = (0..FUNCTIONS).map(|index| format!("(func (result i32) (i32.const {index}))")).collect();
    let indices: String = (0..FUNCTIONS).map(|index| format!(" {index}")).collect();
    let text = format!(
        r#"{functions} (table funcref (elem {indices}))
        (func (export "pick") (param i32) (result i32) (call_indirect (result i32) (local.get 0)))"#
    );
    let mut image = engine.precompile_module(text.as_bytes()).unwrap();
    let module = load(&engine, &image).unwrap();
    assert!([0, 12_345, FUNCTIONS - 1].into_iter().all(|index| call(&module, "pick", index).unwrap() == index));
    let middle = image.len() / 2;
    image[middle] ^= 1;
    assert!(is_damage(&load(&engine, &image).unwrap_err()));
}
