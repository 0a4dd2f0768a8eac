//! Damaged input for each parser of ours. `SEEDS=A..B` tries other damage than the usual.

use std::fs;
use std::path::{Path, PathBuf};

use patchpoint::text::{self, Language};
use patchpoint::{
    Config, Engine, Error, Extern, Instance, InvalidModule, Linker, Module, Store, Tier, Unsupported, Val, bx,
};
use patchpoint_optimizer::ir;
use patchpoint_optimizer::passes::rules;
use patchpoint_tests::{Mode, fuzz};
use wasmparser::{Validator, WasmFeatures};

/// The text of the files with this extension, in some folders of the repository.
fn files(folders: &[&str], extension: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let entries = folders.iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn scripts() -> Vec<String> {
    files(&["tests/bx/scripts", "vm/examples"], "bx")
}

/// Those of the behaviour suite, in which each directive starts a line.
fn text_modules() -> Vec<String> {
    let scripts = files(&["tests/behaviour/scripts"], "wast");
    let directives = scripts.iter().flat_map(|script| script.split("\n("));
    directives.filter(|text| text.starts_with("module")).map(|text| format!("({text}")).collect()
}

/// Each text as it is, and as other editors would save it.
fn encodings(texts: Vec<String>) -> Vec<Vec<u8>> {
    let forms = |text: String| {
        let marked = format!("\u{feff}#!/usr/bin/env vm\n{text}").replace('\n', "\r\n");
        let [little, big] =
            [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| marked.encode_utf16().flat_map(bytes).collect());
        [text.replace('\n', "\r").into(), text.clone().into(), text.into(), marked.into(), little, big]
    };
    texts.into_iter().flat_map(forms).collect()
}

#[track_caller]
fn assert_plain(message: &str) {
    let is_plain = |character: char| character == '\n' || !character.is_control() && character != '\u{202e}';
    assert!(!message.is_empty() && message.chars().all(is_plain), "{message:?}");
}

#[track_caller]
fn assert_refusal(error: &Error) {
    assert!(error.is::<InvalidModule>() || error.is::<Unsupported>(), "{error}");
    assert_plain(&error.to_string());
}

/// An engine in which no program runs long or takes much.
fn strict_engine(mode: &Mode) -> Engine {
    let mut config = mode.config();
    config.lazy_validation(true).consume_fuel(true).max_memory_size(1 << 20).max_heap_size(1 << 20);
    Engine::new(config.max_wasm_stack(64 << 10)).unwrap()
}

/// Calls each function that a module exports, and reads the backtraces of those that fail.
fn run(module: &Module) {
    let mut store = Store::new(module.engine(), ());
    let mut linker = Linker::new(module.engine());
    linker.define_unknown_imports_as_traps(module).unwrap();
    store.set_fuel(500).unwrap();
    let Ok(instance) = linker.instantiate(&mut store, module) else { return };
    for export in module.exports() {
        let Some(Extern::Func(function)) = instance.get_export(&store, export.name()) else { continue };
        let ty = function.ty(&store);
        let arguments: Option<Vec<_>> = ty.params().map(|ty| Val::default_for_ty(&ty)).collect();
        store.set_fuel(500).unwrap();
        let results = &mut vec![Val::I32(0); ty.results().len()];
        if let Err(error) = function.call(&mut store, &arguments.unwrap_or_default(), results) {
            assert_plain(&format!("{error:?}"));
        }
    }
    assert!(module.stats().iter().all(|function| function.held_back.is_none()), "{:?}", module.stats());
}

#[test]
fn a_script_is_refused_or_becomes_a_valid_module() {
    let engine = Engine::default();
    let sound = encodings([scripts(), files(&["tests/bx/errors"], "bx")].concat());
    fuzz(0..1000, &sound, |input, _| match bx::compile("damaged.bx", input) {
        Ok(module) => Module::validate(&engine, &module).map(|()| true).unwrap(),
        Err(errors) => {
            assert_plain(&errors.to_string());
            false
        }
    });
}

#[test]
fn text_is_assembled_or_refused_at_a_place() {
    fuzz(0..500, &encodings(text_modules()), |input, _| {
        assert_eq!(Language::of(input, Path::new("damaged")) == Language::Wasm, input.first() == Some(&0));
        let Err(error) = text::assemble(input) else { return true };
        assert_refusal(&error);
        assert!(error.to_string().contains("(at line "), "{error}");
        false
    });
}

/// The scripts bring names and DWARF.
#[test]
fn a_binary_module_loads_just_if_it_is_valid_and_runs_until_it_is_not() {
    let compiled = scripts().into_iter().map(|script| bx::compile("sound.bx", script.as_bytes()).unwrap());
    let sound: Vec<_> =
        text_modules().iter().filter_map(|text| text::assemble(text.as_bytes()).ok()).chain(compiled).collect();
    let features = WasmFeatures::WASM3
        | WasmFeatures::LEGACY_EXCEPTIONS
        | WasmFeatures::WIDE_ARITHMETIC
        | WasmFeatures::CUSTOM_PAGE_SIZES
        | WasmFeatures::COMPACT_IMPORTS;
    let (plain, folder) = (Engine::default(), tempfile::tempdir().unwrap());
    let engines = [Mode::only(Tier::Stack), Mode::tier_up_after(3)].map(|mode| strict_engine(&mode));
    fuzz(0..2000, &sound, |input, random| {
        let is_valid = Validator::new_with_features(features).validate_all(input).is_ok();
        let loaded = Module::from_binary(&plain, input).inspect_err(assert_refusal);
        assert_eq!(loaded.is_ok(), is_valid);

        let engine = &engines[usize::from(random.usize(..8) == 0)];
        let lazy = Module::from_binary(engine, input).inspect_err(assert_refusal);
        assert!(lazy.is_ok() || !is_valid);
        lazy.iter().for_each(run);

        // A file is mapped only if it is large, so it gets a custom section of 64 KiB.
        if input.len() >= 8 && input[0] == 0 && random.usize(..8) == 0 {
            let path = folder.path().join("padded.wasm");
            fs::write(&path, [&input[..8], b"\0\x80\x80\x04", &[0; 64 << 10], &input[8..]].concat()).unwrap();
            let mapped = Module::from_file(engine, path);
            assert_eq!(mapped.is_ok(), lazy.is_ok());
            mapped.iter().for_each(run);
        }
        is_valid
    });
}

#[test]
fn a_function_in_the_ir_is_refused_or_reads_back_as_it_is_printed() {
    let tests = ["wat", "ir"].map(|extension| files(&["optimizer/tests/passes/files"], extension)).concat();
    let expectations = tests.iter().filter_map(|text| text.split_once("\n(; expected\n")?.1.strip_suffix(";)\n"));
    let sound: Vec<Vec<u8>> =
        expectations.flat_map(|text| text.split("\n;; ").skip(1)).map(|text| format!(";; {text}").into()).collect();
    fuzz(0..3000, &sound, |input, _| {
        let (arena, text) = (bumpalo::Bump::new(), String::from_utf8_lossy(input));
        match ir::parse(&arena, &text) {
            Ok(function) => {
                let printed = format!("{function:#}");
                let again = ir::parse(&arena, &printed).unwrap_or_else(|error| panic!("{error}, in:\n{printed}"));
                assert_eq!(format!("{again:#}"), printed);
                true
            }
            Err(error) => {
                assert!((1..=text.lines().count().max(1)).contains(&error.line), "{error}");
                assert_plain(&error.message);
                false
            }
        }
    });
}

/// The rules of simplification and those of selection.
#[test]
fn a_rule_is_refused_or_is_whole() {
    fn assert_whole(term: &rules::Term, names: usize) {
        match term {
            rules::Term::Literal(ty, bits) => assert!(ty.is_wide() || bits >> 32 == 0),
            rules::Term::Name { index, .. } => assert!(*index < names),
            rules::Term::Apply(_, operands) | rules::Term::Machine(_, _, operands) => {
                operands.iter().for_each(|operand| assert_whole(operand, names));
            }
        }
    }
    let machine_ops = [rules::MachineOp { name: "toy.mul_add", arity: 3, number: 0 }];
    let selection = ["(int.add (int.mul x y) z) => (toy.mul_add x y z)\n"; 20].concat();
    let texts = [rules::WRITTEN.text, rules::FOUND.text, &selection];
    let sound: Vec<Vec<u8>> = texts.into_iter().flat_map(rules::lines).map(|(_, line)| line.into()).collect();
    fuzz(0..10_000, &sound, |input, random| {
        let text = String::from_utf8_lossy(input);
        let parsed: Result<Vec<_>, _> = rules::lines(&text).map(|(_, line)| rules::parse(line, &machine_ops)).collect();
        for rule in parsed.iter().flatten().flatten() {
            assert!(rule.names.len() <= rules::MOST_NAMES && rule.operands.len() == rule.operation.arity());
            let bits = random.usize(..70) as u64;
            for term in rule.operands.iter().chain(&rule.condition).chain([&rule.result]) {
                assert_whole(term, rule.names.len());
                term.evaluate(&|_| Some(bits));
            }
        }
        parsed.inspect_err(|message| assert_plain(message)).is_ok()
    });
}

#[test]
fn a_cache_entry_changes_no_answer() {
    const FUNCTIONS: i32 = 60;
    if Mode::top_tier() != Tier::Native {
        return;
    }
    let step = "(local.set 0 (i32.add (local.get 0) (i32.load8_u (i32.and (local.get 0) (i32.const 1)))))".repeat(30);
    let functions = format!("(func (param i32) (result i32) {step} (local.get 0))").repeat(FUNCTIONS as usize);
    let calls: String = (0..FUNCTIONS).map(|index| format!("(call {index})")).collect();
    let text = format!(
        r#"(memory 1) (data (i32.const 0) "\01\03") {functions} (func (export "run") (result i32) (i32.const 0) {calls})"#
    );
    let (binary, folder) = (text::assemble(text.as_bytes()).unwrap(), tempfile::tempdir().unwrap());
    let cache = folder.path().join("cache");
    let engine = Engine::new(Config::new().lazy_validation(true).cache_directory(Some(cache.clone()))).unwrap();
    let run = |module: &Module, times: usize| {
        let mut store = Store::new(&engine, ());
        let run = Instance::new(&mut store, module, &[]).unwrap().get_typed_func::<(), i32>(&store, "run").unwrap();
        (0..times).for_each(|_| assert_eq!(run.call(&mut store, ()).unwrap(), 60 * FUNCTIONS));
    };
    // How soon enough is compiled depends on the machine.
    let mut modules = (0..).map(|_| Module::new(&engine, &binary).unwrap());
    let first = modules.next().unwrap();
    let is_saved = (0..20_000).any(|_| {
        run(&first, 100);
        first.save_to_cache().unwrap()
    });
    assert!(is_saved);
    let path = cache.read_dir().unwrap().next().unwrap().unwrap().path();
    let mut count_cached = |entry: &[u8]| {
        fs::write(&path, entry).unwrap();
        let module = modules.next().unwrap();
        run(&module, 1);
        module.stats().iter().filter(|function| function.cached).count()
    };
    let sound = fs::read(&path).unwrap();
    let all = count_cached(&sound);
    assert!(all > 0);
    // Nearly any damage spoils the whole entry, so some runs get the sound one.
    fuzz(0..150, std::slice::from_ref(&sound), |entry, random| {
        count_cached(if random.usize(..10) == 0 { &sound } else { entry }) > all / 2
    });
}
