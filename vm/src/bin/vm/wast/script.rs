//! The meaning of each directive.

use std::collections::HashMap;

use patchpoint::{
    Engine, Error, InvalidModule, Linker, Store, ThrownException, Trap, UnknownImportError, Unsupported, Val,
    component, text,
};
use wasmparser::{GlobalType, Parser, Payload, TypeRef, Validator, WasmFeatures};
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, WastDirective, WastExecute, WastInvoke};

use super::bindings::{Bindings, Slot};
use super::{Miss, components, spectest, values};
use crate::code::Code;

/// The outer result says whether an action could be tried; the inner one is what the engine made of it.
type Attempt<T> = Result<Result<T, Error>, Miss>;

#[derive(Clone, Copy)]
enum Instance {
    Core(patchpoint::Instance),
    Component(component::Instance),
}

impl Instance {
    fn core(self) -> Result<patchpoint::Instance, Miss> {
        if let Self::Core(instance) = self {
            Ok(instance)
        } else {
            Err(Miss::Failed("this needs a core instance".into()))
        }
    }
}

enum Results {
    Core(Vec<Val>),
    Component(Vec<component::Val>),
}

/// The state of one script: what it has defined so far.
pub struct Script<'a> {
    engine: Engine,
    /// Whether each module goes through an image.
    precompiles: bool,
    store: Store<()>,
    linker: Linker<()>,
    modules: Bindings<'a, Code>,
    instances: Bindings<'a, Instance>,
    /// The instances that imports name, with those that the linker lacks because they were skipped.
    registered: HashMap<&'a str, Slot>,
    new_code: Option<Code>,
}

impl<'a> Script<'a> {
    pub fn new(engine: &Engine, precompiles: bool) -> Result<Self, Error> {
        let mut store = Store::new(engine, ());
        let mut linker = Linker::new(engine);
        linker.allow_shadowing(true);
        spectest::define(&mut linker, &mut store)?;
        Ok(Self {
            engine: engine.clone(),
            precompiles,
            store,
            linker,
            modules: Bindings::new(),
            instances: Bindings::new(),
            registered: HashMap::new(),
            new_code: None,
        })
    }

    /// What the last directive compiled, if it did.
    pub fn take_new_code(&mut self) -> Option<Code> {
        self.new_code.take()
    }

    pub fn run(&mut self, directive: WastDirective<'a>) -> Result<(), Miss> {
        match directive {
            WastDirective::Module(mut source) => {
                let name = source.name();
                let module = self.compile_to_run(&mut source);
                let _ = self.modules.bind(name, module.clone());
                let instance = module.and_then(|module| succeeded(self.instantiate(&module)));
                self.instances.bind(name, instance)
            }
            WastDirective::ModuleDefinition(mut source) => {
                let name = source.name();
                let module = succeeded(self.compile(&mut source));
                self.modules.bind(name, module)
            }
            WastDirective::ModuleInstance { instance: name, module, .. } => {
                let instance = self.modules.get(module).and_then(|module| succeeded(self.instantiate(&module)));
                self.instances.bind(name, instance)
            }
            WastDirective::Register { name, module, .. } => self.register(name, module),
            WastDirective::Invoke(call) => succeeded(self.invoke(&call)).map(drop),
            WastDirective::AssertReturn { exec, results, .. } => match succeeded(self.execute(exec))? {
                Results::Core(actual) => values::compare(&mut self.store, &actual, &results),
                Results::Component(actual) => components::compare(actual, &results),
            },
            WastDirective::AssertTrap { exec, message, .. } => expect_trap(self.execute(exec), message),
            WastDirective::AssertExhaustion { call, message, .. } => expect_trap(self.invoke(&call), message),
            WastDirective::AssertException { exec, .. } => {
                expect_error(self.execute(exec), "an exception", Error::is::<ThrownException>)
            }
            // The wording of these errors is not specified, and neither is which of the two stages finds them.
            WastDirective::AssertInvalid { mut module, message, .. }
            | WastDirective::AssertMalformed { mut module, message, .. } => {
                match self.compile(&mut module) {
                    // A proposal that is not supported may allow what the specification does not.
                    Err(Miss::Skipped(_)) if !is_standard(&mut module) => Ok(()),
                    attempt => expect_error(attempt, &format!("the error `{message}`"), Error::is::<InvalidModule>),
                }
            }
            WastDirective::AssertUnlinkable { module, message, .. } => {
                let module = succeeded(self.compile(&mut QuoteWat::Wat(module)))?;
                let fits = |error: &Error| match message {
                    "unknown import" => error.is::<UnknownImportError>() || error.is::<component::MissingImport>(),
                    _ => error.to_string().contains(message),
                };
                expect_error(self.instantiate(&module), &format!("the link error `{message}`"), fits)
            }
            WastDirective::AssertInvalidCustom { .. } | WastDirective::AssertMalformedCustom { .. } => {
                Err(Miss::Skipped("custom sections are not validated".into()))
            }
            WastDirective::AssertSuspension { .. } => Err(Miss::Skipped("stack switching is not supported".into())),
            WastDirective::Thread(_) | WastDirective::Wait { .. } => {
                Err(Miss::Skipped("threads are not supported".into()))
            }
        }
    }

    fn compile(&mut self, source: &mut QuoteWat<'_>) -> Attempt<Code> {
        let binary = match source.to_test().map_err(|error| Miss::Failed(error.message()))? {
            QuoteWatTest::Binary(bytes) => Ok(bytes),
            QuoteWatTest::Text(source) => text::assemble(&source),
        };
        let code = binary.and_then(|binary| Code::from_binary(&self.engine, &binary));
        // SAFETY: the image has just been made.
        let reload = |code: Code| unsafe { Code::deserialize(&self.engine, &code.serialize(|_, _| ())?) };
        let code = if self.precompiles { code.and_then(reload) } else { code };
        self.new_code = code.as_ref().ok().cloned();
        tried(code)
    }

    /// Compiles a module that is about to be instantiated. If it is skipped, the instances that it might have changed
    /// are no longer what the script expects, and are skipped from here on.
    fn compile_to_run(&mut self, source: &mut QuoteWat<'_>) -> Result<Code, Miss> {
        let module = succeeded(self.compile(source));
        if let Err(miss @ Miss::Skipped(_)) = &module {
            for name in changeable_imports(&source.encode().unwrap_or_default()) {
                if let Some(&slot) = self.registered.get(name) {
                    self.instances.withdraw(slot, miss.clone());
                }
            }
        }
        module
    }

    fn instantiate(&mut self, code: &Code) -> Attempt<Instance> {
        let module = match code {
            Code::Module(module) => module,
            Code::Component(it) => {
                return tried(
                    component::Linker::new(&self.engine).instantiate(&mut self.store, it).map(Instance::Component),
                );
            }
        };
        for &slot in module.imports().filter_map(|import| self.registered.get(import.module())) {
            self.instances.at(slot)?;
        }
        tried(self.linker.instantiate(&mut self.store, module).map(Instance::Core))
    }

    fn register(&mut self, name: &'a str, instance: Option<Id<'a>>) -> Result<(), Miss> {
        let slot = self.instances.find(instance)?;
        self.registered.insert(name, slot);
        succeeded(tried(self.linker.instance(&mut self.store, name, self.instances.at(slot)?.core()?))).map(drop)
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Attempt<Results> {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call),
            WastExecute::Wat(source) => {
                let module = self.compile_to_run(&mut QuoteWat::Wat(source))?;
                Ok(self.instantiate(&module)?.map(|_| Results::Core(Vec::new())))
            }
            WastExecute::Get { module, global: name, .. } => {
                let global = self.instances.get(module)?.core()?.get_global(&mut self.store, name);
                let global = global.ok_or_else(|| Miss::Failed(format!("no global is exported as `{name}`")))?;
                Ok(Ok(Results::Core(vec![global.get(&mut self.store)])))
            }
        }
    }

    fn invoke(&mut self, call: &WastInvoke<'a>) -> Attempt<Results> {
        let function = match self.instances.get(call.module)? {
            Instance::Core(instance) => instance.get_func(&mut self.store, call.name),
            Instance::Component(instance) => {
                return tried(components::invoke(&mut self.store, instance, call)?.map(Results::Component));
            }
        };
        let function = function.ok_or_else(|| Miss::Failed(format!("no function is exported as `{}`", call.name)))?;
        let arguments = call.args.iter().map(|argument| values::argument(&mut self.store, argument));
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let mut results = vec![Val::I32(0); function.ty(&self.store).results().len()];
        tried(function.call(&mut self.store, &arguments, &mut results).map(|()| Results::Core(results)))
    }
}

/// An unsupported feature is neither the success nor the error that a directive may expect.
fn tried<T>(result: Result<T, Error>) -> Attempt<T> {
    match result {
        Err(error) if error.is::<Unsupported>() => Err(Miss::Skipped(error.to_string())),
        result => Ok(result),
    }
}

fn succeeded<T>(attempt: Attempt<T>) -> Result<T, Miss> {
    attempt?.map_err(|error| Miss::Failed(error.to_string()))
}

fn expect_error<T>(attempt: Attempt<T>, expected: &str, fits: impl Fn(&Error) -> bool) -> Result<(), Miss> {
    match attempt? {
        Err(error) if fits(&error) => Ok(()),
        Err(error) => Err(Miss::Failed(format!("expected {expected}, got: {error}"))),
        Ok(_) => Err(Miss::Failed(format!("expected {expected}, but there was none"))),
    }
}

fn expect_trap<T>(attempt: Attempt<T>, message: &str) -> Result<(), Miss> {
    // A script may give only a part of the wording, or add the index of the table element at fault.
    let wording = message.trim_end_matches(|character: char| character.is_ascii_digit()).trim_end();
    // It may also say what kind of reference was null.
    let wording =
        if wording.starts_with("null ") && wording.ends_with(" reference") { "null reference" } else { wording };
    // The component model's scripts quote it.
    let wording = if wording.contains("`unreachable`") { "unreachable" } else { wording };
    let fits = |error: &Error| match error.downcast_ref() {
        Some(&trap) => components::is_worded(trap, message),
        None => error.downcast_ref::<Trap>().is_some_and(|trap| trap.to_string().contains(wording)),
    };
    expect_error(attempt, &format!("the trap `{message}`"), fits)
}

/// Whether a module is valid in WebAssembly 3.0 with threads.
fn is_standard(source: &mut QuoteWat<'_>) -> bool {
    let mut validator = Validator::new_with_features(WasmFeatures::WASM3 | WasmFeatures::THREADS);
    source.encode().is_ok_and(|binary| validator.validate_all(&binary).is_ok())
}

/// The modules from which `binary` imports something that it could change.
fn changeable_imports(binary: &[u8]) -> impl Iterator<Item = &str> {
    let sections = Parser::new(0).parse_all(binary).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::ImportSection(section) => Some(section),
        _ => None,
    });
    sections.flat_map(|section| section.into_imports().map_while(Result::ok)).filter_map(|import| match import.ty {
        TypeRef::Memory(_) | TypeRef::Table(_) | TypeRef::Global(GlobalType { mutable: true, .. }) => {
            Some(import.module)
        }
        _ => None,
    })
}
