//! Functions: calling them from C, and making them of C's.

use std::ffi::c_void;

use patchpoint::{FuncType, Result, RootScope, Val, ensure};

use crate::declare::{Borrowed, Finalizer, HostData};
use crate::references::{Reference, kinds};
use crate::store::Store;
use crate::traps::Trap;
use crate::types::Type;
use crate::values::Value;
use crate::vectors::Vector;

type Func = Reference<kinds::Func>;
type Values = Vector<Value>;
type Callback = extern "C" fn(&Values, &mut Values) -> Option<Box<Trap>>;
type CallbackWithData = extern "C" fn(*mut c_void, &Values, &mut Values) -> Option<Box<Trap>>;

spellings! {
    Callback = "wasm_func_callback_t";
    CallbackWithData = "wasm_func_callback_with_env_t";
}

/// As many as a module may give a function.
const MOST_VALUES: usize = 1000;

impl Func {
    fn get(&self) -> patchpoint::Func {
        self.as_extern().and_then(|item| item.into_func()).expect("it is a function")
    }

    fn ty(&self) -> FuncType {
        self.store.with(|context| self.get().ty(context))
    }

    fn of_c(
        store: &Store,
        ty: &Type<kinds::Func>,
        callback: impl Fn(&Values, &mut Values) -> Option<Box<Trap>> + Send + Sync + 'static,
    ) -> Option<Box<Self>> {
        let pointer = store.pointer();
        let function = store.attempt(|context| {
            let ty = ty.in_engine(context.engine()).unwrap_func().clone();
            ensure!(
                ty.params().len().max(ty.results().len()) <= MOST_VALUES,
                "the function has too many parameters or results"
            );
            Ok(patchpoint::Func::new(context, ty.clone(), move |mut caller, params, results| {
                let mut to_c = |values: &[Val]| -> Result<Values> {
                    values.iter().map(|&value| Value::of(&pointer, &mut caller, value)).collect()
                };
                let (arguments, mut answers) = (to_c(params)?, to_c(results)?);
                if let Some(trap) = pointer.within(&mut caller, || callback(&arguments, &mut answers)) {
                    return Err(trap.into_error());
                }
                for ((result, answer), ty) in results.iter_mut().zip(answers.iter()).zip(ty.results()) {
                    *result = answer.to_wasm(&mut caller, &ty)?;
                }
                Ok(())
            }))
        })?;
        Some(Self::of_extern(store, function))
    }

    fn call(&self, arguments: &[Value], results: &mut [Value]) -> Result<()> {
        let ty = self.ty();
        ensure!(
            arguments.len() == ty.params().len() && results.len() >= ty.results().len(),
            "{ty} was called with {} arguments and room for {} results",
            arguments.len(),
            results.len()
        );
        self.store.with(|context| {
            let (mut scope, mut values) = (RootScope::new(context), vec![Val::I32(0); ty.results().len()]);
            let params = arguments.iter().zip(ty.params()).map(|(argument, ty)| argument.to_wasm(&mut scope, &ty));
            let params = params.collect::<Result<Vec<_>>>()?;
            self.get().call(&mut scope, &params, &mut values)?;
            for (result, value) in results.iter_mut().zip(values) {
                // What C had there is not ours to delete.
                std::mem::forget(std::mem::replace(result, Value::of(&self.store, &mut scope, value)?));
            }
            Ok(())
        })
    }
}

functions! {
    fn ["wasm_func_new"](store: Borrowed<Store>, ty: &Type<kinds::Func>, callback: Callback) -> Option<Box<Func>> {
        Func::of_c(&store, ty, move |arguments, results| callback(arguments, results))
    }

    /// The finalizer is called when the store is deleted.
    fn ["wasm_func_new_with_env"](
        store: Borrowed<Store>, ty: &Type<kinds::Func>, callback: CallbackWithData, env: *mut c_void, finalizer: Finalizer,
    ) -> Option<Box<Func>> {
        let data = HostData(env, finalizer);
        Func::of_c(&store, ty, move |arguments, results| callback(data.pointer(), arguments, results))
    }

    fn ["wasm_func_type"](function: &Func) -> Box<Type<kinds::Func>> {
        Type::of(function.ty())
    }

    fn ["wasm_func_param_arity"](function: &Func) -> usize {
        function.ty().params().len()
    }

    fn ["wasm_func_result_arity"](function: &Func) -> usize {
        function.ty().results().len()
    }

    fn ["wasm_func_call"](function: &Func, arguments: Option<&Values>, results: Option<&mut Values>) -> Option<Box<Trap>> {
        let outcome = function.call(arguments.map_or(&[], |it| it), results.map_or(&mut [], |it| it));
        outcome.err().map(|error| Trap::of(&function.store, error))
    }
}
