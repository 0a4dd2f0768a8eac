//! Runs a module, and notes all that can be seen of it.

use std::hash::{DefaultHasher, Hash, Hasher};

use patchpoint::{Engine, Extern, Instance, Module, Result, Store, Trap, Val, ValType};

use crate::generate::Random;
use crate::setting::Setting;

/// How often each function is called, which lets it climb through the tiers.
const ROUNDS: usize = 4;

pub struct Observation {
    pub events: Vec<String>,
    pub moved_up_in_mid_loop: bool,
}

/// `None` if it ran out of stack or heap, where tiers may differ.
pub fn observe(bytes: &[u8], setting: &Setting) -> Option<Observation> {
    let engine = Engine::new(&setting.config()).expect("every setting is valid");
    let module = Module::new(&engine, bytes).expect("the generator keeps to the features that run");
    let (mut store, mut events, mut random) = (Store::new(&engine, ()), Vec::new(), Random(0));
    let Ok(instance) = Instance::new(&mut store, &module, &[]) else { return None };
    let exports: Vec<_> =
        module.exports().filter_map(|it| Some((it.name(), instance.get_export(&store, it.name())?))).collect();
    for _ in 0..ROUNDS {
        for (name, export) in &exports {
            let outcome = match export {
                Extern::Func(function) => {
                    let ty = function.ty(&store);
                    let Some(arguments) = ty.params().map(|ty| argument(&ty, &mut random)).collect::<Option<Vec<_>>>()
                    else {
                        continue;
                    };
                    let mut results = vec![Val::I32(0); ty.results().len()];
                    if setting.has_fuel {
                        store.set_fuel(50_000).expect("the engine has fuel");
                    }
                    function.call(&mut store, &arguments, &mut results).and_then(|()| describe(&store, &results))
                }
                Extern::Global(global) => describe(&store, &[global.get(&store)]),
                Extern::Table(table) => Ok(table.size(&store).to_string()),
                Extern::Memory(memory) => {
                    let mut hasher = DefaultHasher::new();
                    memory.data(&store).hash(&mut hasher);
                    Ok(format!("{:x}", hasher.finish()))
                }
                _ => continue,
            };
            if let Some(Trap::StackOverflow | Trap::AllocationTooLarge) =
                outcome.as_ref().err().and_then(|it| it.downcast_ref())
            {
                return None;
            }
            events.push(format!("{name:?}: {}", outcome.unwrap_or_else(|error| error.to_string())));
        }
    }
    let entered = module.stats().iter().any(|function| function.patchpoint_entries > 0);
    Some(Observation { events, moved_up_in_mid_loop: entered })
}

fn argument(ty: &ValType, random: &mut Random) -> Option<Val> {
    let bits = random.next() >> [0, 48, 60, 63][random.below(4) as usize];
    match ty {
        ValType::I32 => Some(Val::I32(bits as i32)),
        ValType::I64 => Some(Val::I64(bits as i64)),
        ValType::F32 => Some((bits as i16 as f32 / 4.0).into()),
        ValType::F64 => Some((f64::from(bits as i32) / 4.0).into()),
        ValType::V128 => Some(Val::V128((u128::from(bits) << 32).into())),
        _ => Val::default_for_ty(ty),
    }
}

fn describe(store: &Store<()>, values: &[Val]) -> Result<String> {
    let describe = |value: &Val| match value {
        Val::AnyRef(Some(reference)) => Ok(format!("any {:?} ", reference.as_i31(store)?)),
        Val::FuncRef(Some(function)) => Ok(format!("{} ", function.ty(store))),
        Val::ExternRef(Some(_)) | Val::ExnRef(Some(_)) => Ok("reference ".into()),
        _ => Ok(format!("{value:?} ")),
    };
    values.iter().map(describe).collect()
}
