//! A component that imports every function of WASI and exports it again, with numbers for handles. So a test makes the calls that a
//! program would, as text. That it links shows that each of our functions has the type that the WIT gives it.

use std::sync::LazyLock;

use patchpoint::component::{Component, Instance, Linker, ResourceTable, Val};
use patchpoint::wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView, p2};
use patchpoint::{Config, Engine, Result, Store};
use wit_parser::abi::{AbiVariant, WasmType};
use wit_parser::{
    Function, FunctionKind, Param, Resolve, Result_, Type, TypeDefKind, TypeOwner, WorldId, WorldItem, WorldKey,
};

use crate::{ALLOCATOR, wit};

/// `stream-error` becomes a `result`, which has its layout: `ok(handle)` is a failure, and `err` is `closed`.
fn without_handles(resolve: &mut Resolve, world: WorldId, ty: Type) -> Type {
    let Type::Id(id) = ty else { return ty };
    let (mut definition, mut strip) =
        (resolve.types[id].clone(), |ty: &mut Type| *ty = without_handles(resolve, world, *ty));
    match &mut definition.kind {
        TypeDefKind::Handle(_) => return Type::U32,
        TypeDefKind::Type(inner) => return without_handles(resolve, world, *inner),
        TypeDefKind::List(inner) | TypeDefKind::Option(inner) => strip(inner),
        TypeDefKind::Tuple(tuple) => tuple.types.iter_mut().for_each(strip),
        TypeDefKind::Result(result) => result.ok.iter_mut().chain(&mut result.err).for_each(strip),
        kind if definition.name.as_deref() == Some("stream-error") => {
            *kind = TypeDefKind::Result(Result_ { ok: Some(Type::U32), err: None })
        }
        // A world's function may use only the names that the world has.
        kind => {
            let name = format!("type{}", resolve.types.len());
            (*kind, definition.name, definition.owner) =
                (TypeDefKind::Type(ty), Some(name.clone()), TypeOwner::World(world));
            let id = resolve.types.alloc(definition);
            resolve.worlds[world]
                .imports
                .insert(WorldKey::Name(name), WorldItem::Type { id, span: Default::default() });
            return Type::Id(id);
        }
    }
    (definition.name, definition.owner) = (None, TypeOwner::None);
    Type::Id(resolve.types.alloc(definition))
}

pub fn core_types(types: &[WasmType]) -> String {
    let name = |ty: &WasmType| if matches!(ty, WasmType::I64 | WasmType::PointerOrI64) { " i64" } else { " i32" };
    types.iter().map(name).collect()
}

/// Its exports are named as `descriptor-stat`, `fields-new`, `pollable-drop` and `random-get-random-u64`.
fn build() -> Vec<u8> {
    let (mut resolve, world) = wit::world(
        "package test:relay; world relay { include wasi:cli/imports@0.2.12; include wasi:http/imports@0.2.12; }",
    );
    let (mut imports, mut exports) = (String::new(), String::new());
    for (key, item) in resolve.worlds[world].imports.clone() {
        let WorldItem::Interface { id, .. } = item else { continue };
        let (from, interface) = (resolve.name_world_key(&key), resolve.interfaces[id].clone());
        let mut functions: Vec<_> = interface.functions.values().cloned().collect();
        for (name, _) in
            interface.types.iter().filter(|(_, id)| matches!(resolve.types[**id].kind, TypeDefKind::Resource))
        {
            let params = vec![Param { name: "it".into(), ty: Type::U32, span: Default::default() }];
            let (docs, stability, span, external_id) = Default::default();
            let (name, kind) = (format!("[resource-drop]{name}"), FunctionKind::Freestanding);
            functions.push(Function { name, kind, params, result: None, docs, stability, span, external_id });
        }
        for mut function in functions {
            let name = match function.name.split_once(']') {
                Some(("[constructor", resource)) => format!("{resource}-new"),
                Some(("[resource-drop", resource)) => format!("{resource}-drop"),
                Some((_, method)) => method.replace('.', "-"),
                None => format!("{}-{}", interface.name.as_ref().unwrap(), function.name),
            };
            let [inner, outer] = [AbiVariant::GuestImport, AbiVariant::GuestExport]
                .map(|it| resolve.wasm_signature(world, it, &function));
            let [params, results] = [&inner.params, &inner.results].map(|types| core_types(types));
            imports +=
                &format!(r#"(import "{from}" "{}" (func ${name} (param{params}) (result{results})))"#, function.name);
            let [params, results] = [&outer.params, &outer.results].map(|types| core_types(types));
            let arguments: String = (0..outer.params.len()).map(|index| format!("(local.get {index})")).collect();
            let place = if inner.retptr { "(i32.const 16)" } else { "" };
            exports += &format!(
                r#"(func (export "{name}") (param{params}) (result{results}) (call ${name} {arguments} {place}) {place})"#
            );

            for ty in function.params.iter_mut().map(|param| &mut param.ty).chain(&mut function.result) {
                *ty = without_handles(&mut resolve, world, *ty);
            }
            let function = Function {
                name: name.clone(),
                kind: FunctionKind::Freestanding,
                stability: Default::default(),
                ..function
            };
            resolve.worlds[world].exports.insert(WorldKey::Name(name), WorldItem::Function(function));
        }
    }
    wit::component(&(resolve, world), &format!("(module {imports} {ALLOCATOR} {exports})"))
}

pub struct State(WasiCtx, pub ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

pub struct Relay {
    pub store: Store<State>,
    instance: Instance,
    is_async: bool,
}

/// Runs `test` for synchronous calls, and for async ones.
pub fn both_ways(test: impl Fn(bool)) {
    [false, true].into_iter().for_each(test);
}

impl Relay {
    /// Its deadline is one tick away.
    pub fn new(builder: &mut WasiCtxBuilder, is_async: bool) -> Self {
        static BINARY: LazyLock<Vec<u8>> = LazyLock::new(build);
        let engine = Engine::new(Config::new().epoch_interruption(true)).unwrap();
        let (mut store, mut linker) =
            (Store::new(&engine, State(builder.build(), ResourceTable::new())), Linker::new(&engine));
        if is_async { p2::add_to_linker_async(&mut linker) } else { p2::add_to_linker_sync(&mut linker) }.unwrap();
        p2::http::add_to_linker(&mut linker).unwrap();
        store.set_epoch_deadline(1);
        Self {
            instance: linker.instantiate(&mut store, &Component::new(&engine, &*BINARY).unwrap()).unwrap(),
            store,
            is_async,
        }
    }

    pub fn try_call(&mut self, call: &str) -> Result<String> {
        let (name, arguments) = call.split_at(call.find('(').unwrap());
        let function = self.instance.get_func(&self.store, name).unwrap_or_else(|| panic!("there is no {name}"));
        let ty = function.ty(&self.store);
        let (arguments, mut results) =
            (ty.arguments_from_wave(arguments).unwrap(), vec![Val::Bool(false); ty.results().len()]);
        match self.is_async {
            true => pollster::block_on(function.call_async(&mut self.store, &arguments, &mut results))?,
            false => function.call(&mut self.store, &arguments, &mut results)?,
        }
        results.iter().map(Val::to_wave).collect()
    }

    /// The numbers in a result that is no error.
    #[track_caller]
    pub fn numbers(&mut self, call: &str) -> Vec<u64> {
        let result = self.try_call(call).unwrap();
        assert!(!result.contains("err"), "{call} gave {result}");
        result.split(|letter: char| !letter.is_ascii_alphanumeric()).filter_map(|word| word.parse().ok()).collect()
    }

    #[track_caller]
    pub fn wait(&mut self, kind: &str, handle: u64) {
        let pollable = self.numbers(&format!("{kind}-subscribe({handle})"))[0];
        self.numbers(&format!("pollable-block({pollable})"));
    }

    /// All that is left in a stream.
    pub fn read_to_end(&mut self, stream: u64) -> Vec<u8> {
        let pieces =
            std::iter::repeat_with(|| self.try_call(&format!("input-stream-blocking-read({stream}, 100000)")).unwrap());
        let pieces: Vec<_> = pieces.take_while(|piece| piece != "err(err)").collect();
        pieces
            .iter()
            .flat_map(|piece| piece.strip_prefix("ok([").unwrap().trim_end_matches("])").split(", "))
            .map(|byte| byte.parse().unwrap())
            .collect()
    }
}

/// Makes a call, which must give this text.
macro_rules! gives {
    ($relay:ident, $call:literal, $expected:expr) => {{
        let call = format!($call);
        assert_eq!($relay.try_call(&call).unwrap(), $expected, "{call}")
    }};
}

/// Makes a call, and gives the first number in its result.
macro_rules! get {
    ($relay:ident, $call:literal) => {
        $relay.numbers(&format!($call))[0]
    };
}

pub(crate) use {get, gives};
