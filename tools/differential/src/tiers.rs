//! Runs a module in our own engine.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering};

use patchpoint::{
    Caller, Engine, Error, Func, FuncType, Instance, Linker, Module, Store, ThrownException, Tier, Trap, Val, ValType,
    WasmBacktrace,
};
use tracing::field::Field;
use tracing::{Metadata, Subscriber, span};

use crate::case::NEIGHBOUR;
use crate::observe::{Ending, Event, Outcome, Subject, observe};
use crate::setting::{Origin, Setting};

pub struct Run {
    pub module: Module,
    pub events: Vec<Event>,
    pub entered_native_code_in_mid_loop: bool,
    pub vectorized: bool,
    pub took_exit: bool,
    pub had_baseline_code: bool,
    pub had_stored_code: bool,
    /// Why a function stayed in a tier, which none of this size should.
    pub held_back: Option<String>,
}

/// It fails if the module is invalid.
pub fn run(bytes: &[u8], setting: &Setting) -> patchpoint::Result<Run> {
    let mut config = setting.config();
    let cache = (setting.origin == Origin::Cache).then(|| tempfile::tempdir().expect("a folder can be made"));
    cache.iter().for_each(|folder| _ = config.cache_directory(Some(folder.path().into())).cache_stress(true));
    let engine = Engine::new(&config)?;
    let mut module = Module::new(&engine, bytes)?;
    match setting.origin {
        Origin::Module => {}
        Origin::Image { is_profiled } => {
            if is_profiled {
                run_module(module.clone(), setting)?;
            }
            // SAFETY: this engine has just made the image.
            module = unsafe { Module::deserialize(&engine, module.serialize()?)? };
        }
        Origin::Cache => {
            run_module(module, setting)?.module.save_to_cache()?;
            module = Module::new(&engine, bytes)?;
        }
    }
    run_module(module, setting)
}

fn run_module(module: Module, setting: &Setting) -> patchpoint::Result<Run> {
    let (mut store, mut linker) = (Store::new(module.engine(), ()), Linker::new(module.engine()));
    setting.fuel.into_iter().try_for_each(|fuel| store.set_fuel(fuel))?;
    store.set_epoch_deadline(1);
    if module.imports().len() > 0 {
        define_neighbour(&mut linker, &mut store)?;
    }
    ENTERED.store(false, Ordering::Relaxed);
    let events = match linker.instantiate(&mut store, &module) {
        Ok(instance) => observe(&module, Ok(&mut Ours { store, instance, fuel: setting.fuel }), usize::MAX),
        Err(error) => observe(&module, Err(ending(&error)), 1),
    };
    let stats = module.stats();
    Ok(Run {
        module,
        events,
        entered_native_code_in_mid_loop: ENTERED.load(Ordering::Relaxed),
        vectorized: stats.iter().any(|function| function.vectorized_loops > 0),
        had_baseline_code: stats.iter().any(|function| function.baseline_bytes > 0),
        took_exit: stats.iter().any(|function| function.exits > 0),
        had_stored_code: stats.iter().any(|function| function.cached),
        held_back: stats.into_iter().find_map(|function| function.held_back),
    })
}

fn define_neighbour(linker: &mut Linker<()>, store: &mut Store<()>) -> patchpoint::Result<()> {
    let module = Module::new(store.engine(), &*NEIGHBOUR)?;
    let instance = Instance::new(&mut *store, &module, &[])?;
    linker.instance(store, "neighbour", instance)?.allow_shadowing(true);
    linker.func_wrap(
        "neighbour",
        "mix",
        |a: u32, b: u64, c: f64, d: u32, e: u64, f: f32, g: u32, h: u64, i: u32| {
            ((b ^ e.wrapping_mul(h)).wrapping_add((a ^ d).wrapping_sub(g.wrapping_mul(i)).into()), c + f64::from(f))
        },
    )?;
    linker.func_wrap("neighbour", "relay", |mut caller: Caller<'_, ()>, value: i32, callback: Option<Func>| {
        let callback = callback.ok_or(Trap::CastFailure)?.typed::<i32, i32>(&caller)?;
        Ok(callback.call(&mut caller, value)?.wrapping_add(1))
    })?;
    Ok(())
}

struct Ours {
    store: Store<()>,
    instance: Instance,
    fuel: Option<u64>,
}

impl Ours {
    fn describe(&self, values: &[Val]) -> Outcome {
        let bits = |value: &Val| match *value {
            Val::I32(number) => (number as u32).into(),
            Val::I64(number) => (number as u64).into(),
            Val::F32(bits) => bits.into(),
            Val::F64(bits) => bits.into(),
            Val::V128(vector) => vector.as_u128(),
            Val::FuncRef(None) | Val::ExternRef(None) | Val::AnyRef(None) | Val::ExnRef(None) => 0,
            _ => 1,
        };
        let detail = |value: &Val| match value {
            Val::AnyRef(Some(reference)) => format!("{:?} ", reference.as_i31(&self.store)),
            Val::FuncRef(Some(function)) => format!("{} ", function.ty(&self.store)),
            _ => String::new(),
        };
        Outcome {
            ending: Ending::Values(values.iter().map(bits).collect()),
            detail: values.iter().map(detail).collect(),
        }
    }
}

impl Subject for Ours {
    fn call(&mut self, name: &str, ty: &FuncType, arguments: &[u128]) -> Outcome {
        let value = |(ty, &bits): (ValType, &u128)| match ty {
            ValType::I32 => Val::I32(bits as i32),
            ValType::I64 => Val::I64(bits as i64),
            ValType::F32 => Val::F32(bits as u32),
            ValType::F64 => Val::F64(bits as u64),
            ValType::V128 => Val::V128(bits.into()),
            _ => Val::default_for_ty(&ty).unwrap(),
        };
        let arguments: Vec<_> = ty.params().zip(arguments).map(value).collect();
        let mut results = vec![Val::I32(0); ty.results().len()];
        self.fuel.into_iter().for_each(|fuel| self.store.set_fuel(fuel).unwrap());
        let function = self.instance.get_func(&mut self.store, name).unwrap();
        let mut outcome = match function.call(&mut self.store, &arguments, &mut results) {
            Ok(()) => self.describe(&results),
            Err(error) => {
                // An exception's backtrace starts where it was last thrown again, which inlining may change.
                let backtrace = error.downcast_ref::<WasmBacktrace>().filter(|_| error.is::<Trap>());
                let frames = backtrace.into_iter().flat_map(WasmBacktrace::frames);
                let offsets: Vec<_> = frames.filter_map(|frame| frame.module_offset()).collect();
                Outcome { ending: ending(&error), detail: format!("at {offsets:x?} ") }
            }
        };
        self.store.get_fuel().into_iter().for_each(|left| outcome.detail += &format!("with {left} fuel"));
        outcome
    }

    fn global(&mut self, name: &str, _: &ValType) -> Outcome {
        let value = self.instance.get_global(&mut self.store, name).unwrap().get(&self.store);
        self.describe(&[value])
    }

    fn table_size(&mut self, name: &str) -> u64 {
        self.instance.get_table(&mut self.store, name).unwrap().size(&self.store)
    }

    fn memory(&mut self, name: &str) -> Cow<'_, [u8]> {
        let Some(shared) = self.instance.get_shared_memory(&self.store, name) else {
            return self.instance.get_memory(&self.store, name).unwrap().data(&self.store).into();
        };
        let mut bytes = vec![0; shared.data_size()];
        shared.read(0, &mut bytes).unwrap();
        bytes.into()
    }
}

fn ending(error: &Error) -> Ending {
    match error.downcast_ref::<Trap>() {
        Some(&trap) => Ending::Trap(trap),
        None if error.is::<ThrownException>() => Ending::Exception,
        None => Ending::Error(error.to_string()),
    }
}

static ENTERED: AtomicBool = AtomicBool::new(false);

/// Reads in the engine's log which tier a patchpoint leads to, which the statistics do not tell.
pub struct PatchpointWatcher;

impl Subscriber for PatchpointWatcher {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && ["tier", "offset"].iter().all(|name| metadata.fields().field(name).is_some())
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let wanted = [("message", "tier up at a patchpoint".into()), ("tier", (Tier::Native as u8).to_string())];
        let mut found = 0;
        event.record(&mut |field: &Field, value: &dyn Debug| {
            found += usize::from(wanted.contains(&(field.name(), format!("{value:?}"))));
        });
        ENTERED.fetch_or(found == wanted.len(), Ordering::Relaxed);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        unreachable!("no span is enabled")
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
