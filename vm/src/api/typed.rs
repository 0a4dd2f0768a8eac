//! Calls in both directions whose types are known to Rust.

use std::fmt;
use std::marker::PhantomData;

use patchpoint_optimizer::wasm::Type;

use super::exceptions::ExnRef;
use super::func::{Func, body_for};
use super::objects::{ArrayRef, StructRef};
use super::references::{AnyRef, EqRef, ExternRef};
use super::store::runtime_mut;
use crate::error::bail;
use crate::execute::TypedSignature;
use crate::runtime::{HostFunction, Runtime, Words};
use crate::{AsContextMut, Caller, Engine, FuncType, HeapType, RefType, Result, Val, ValType, execute};

/// A [`Func`] that is known to take `Params` and give `Results`.
pub struct TypedFunc<Params, Results> {
    func: Func,
    ty: PhantomData<fn(Params) -> Results>,
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    pub(super) fn checked(func: Func, ty: &FuncType, engine: &Engine) -> Result<Self> {
        // An argument may turn out to have a more exact type than Rust's, so each call checks those that are references.
        let may_pass = |(own, wanted): (&ValType, &ValType)| own.matches(wanted) || wanted.matches(own);
        if (ty.params().len(), ty.results().len()) != (Params::TYPES.len(), Results::TYPES.len())
            || !Params::TYPES.iter().zip(ty.param_types()).all(may_pass)
            || !ty.result_types().iter().zip(Results::TYPES).all(|(given, own)| given.matches(own))
        {
            bail!("type mismatch: the function is {ty}, not {}", func_type::<Params, Results>(engine));
        }
        Ok(Self { func, ty: PhantomData })
    }

    /// Calls it.
    #[inline(always)]
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        self.call_in(runtime_mut(&mut store), params)
    }

    /// The store must be borrowed exclusively.
    #[inline(always)]
    pub(super) fn call_in(&self, runtime: &Runtime, params: Params) -> Result<Results> {
        let function = self.func.0.get(runtime)?;
        let has_references = const { has_references(Params::WORDS) };
        let types = if has_references { function.func_type().param_types() } else { Params::TYPES };
        let write = |words| params.write(Owner(runtime), types, words);
        // SAFETY: it was checked to have such parameters and results, and `write` checks the store and the type of each reference.
        unsafe { execute::call_from_host(runtime, function, write, |words| Results::read(Owner(runtime), words)) }
    }

    /// The function, without its type.
    pub fn func(&self) -> &Func {
        &self.func
    }
}

const fn has_references(words: &[Type]) -> bool {
    matches!(words, [first, rest @ ..] if matches!(first, Type::Ref) || has_references(rest))
}

impl<Params, Results> Clone for TypedFunc<Params, Results> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Params, Results> Copy for TypedFunc<Params, Results> {}

impl<Params, Results> fmt::Debug for TypedFunc<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.func.fmt(f)
    }
}

/// A Rust type that stands for a Wasm type: `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, a [`Func`] or a
/// [`GcRef`](crate::GcRef), or an `Option` of one of those two.
pub trait WasmTy: sealed::Value {}

/// The parameters of a function: one [`WasmTy`], or a tuple of up to 16.
pub trait WasmParams: sealed::List {}

/// The results of a function: one [`WasmTy`], or a tuple of up to 16.
pub trait WasmResults: WasmParams {}

/// What a host function returns: [`WasmResults`], or a [`Result`] of them.
pub trait WasmRet: sealed::Outcome {}

/// A closure that can be a host function in a store of `T`: it takes an optional [`Caller`] and up to 16 of
/// [`WasmTy`], and returns a [`WasmRet`].
pub trait IntoFunc<T, Params, Results>: sealed::Closure<T, Params, Results> {}

/// The working parts of the traits above, which no other crate can name or implement.
mod sealed {
    use super::*;

    /// The store that values belong to.
    #[derive(Clone, Copy)]
    pub struct Owner<'s>(pub(super) &'s Runtime);

    pub trait Value: Copy + Send + 'static {
        const TYPE: ValType;
        const WORD: Type;
        fn into_val(self) -> Val;
        fn from_val(value: Val) -> Option<Self>;
    }

    pub trait List: Copy + Send + 'static {
        const TYPES: &[ValType];
        const WORDS: &[Type];
        /// # Safety
        /// The words must hold such values, of this store.
        unsafe fn read(store: Owner, words: Words) -> Self;
        /// Fails unless the values have these types, each of which is held as its Rust type's is.
        fn write(self, store: Owner, types: &[ValType], words: Words) -> Result<()>;
    }

    pub trait Outcome {
        type Results: List;
        fn into_result(self) -> Result<Self::Results>;
    }

    pub trait Closure<T, Params, Results> {
        fn into_host_function(self, engine: &Engine) -> HostFunction;
    }
}
use sealed::{Closure, List, Outcome, Owner, Value};

impl<Params: List, Results: List> TypedSignature for TypedFunc<Params, Results> {
    const PARAMS: &[Type] = Params::WORDS;
    const RESULTS: &[Type] = Results::WORDS;
}

impl<V: Value> WasmTy for V {}
impl<L: List> WasmParams for L {}
impl<L: List> WasmResults for L {}
impl<O: Outcome> WasmRet for O {}
impl<T, Params, Results, C: Closure<T, Params, Results>> IntoFunc<T, Params, Results> for C {}

fn func_type<Params: List, Results: List>(engine: &Engine) -> FuncType {
    FuncType::new(engine, Params::TYPES.iter().cloned(), Results::TYPES.iter().cloned())
}

macro_rules! values {
    ($($rust:ty: $ty:ident, $variant:ident, $into:expr, $from:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: ValType = ValType::$ty;
            const WORD: Type = Self::TYPES[0].held_as();
            #[inline]
            fn into_val(self) -> Val {
                Val::$variant($into(self))
            }
            #[inline]
            fn from_val(value: Val) -> Option<Self> {
                if let Val::$variant(inner) = value { Some($from(inner)) } else { None }
            }
        }
    )*};
}

values! {
    i32: I32, I32, i32::from, i32::from;
    u32: I32, I32, u32::cast_signed, i32::cast_unsigned;
    i64: I64, I64, i64::from, i64::from;
    u64: I64, I64, u64::cast_signed, i64::cast_unsigned;
    f32: F32, F32, f32::to_bits, f32::from_bits;
    f64: F64, F64, f64::to_bits, f64::from_bits;
}

macro_rules! references {
    ($($rust:ident: $heap_type:ident, $variant:ident;)*) => {$(
        references!(@one $rust, false, $heap_type, $variant, |inner| inner.map(|reference| $rust(reference.0)));
        references!(@one Option<$rust>, true, $heap_type, $variant, |inner| Some(inner.map(|reference| $rust(reference.0))));
    )*};
    (@one $rust:ty, $is_nullable:literal, $heap_type:ident, $variant:ident, |$inner:ident| $from:expr) => {
        impl Value for $rust {
            const TYPE: ValType = ValType::Ref(RefType::new($is_nullable, HeapType::$heap_type));
            const WORD: Type = Type::Ref;
            fn into_val(self) -> Val {
                self.into()
            }
            fn from_val(value: Val) -> Option<Self> {
                if let Val::$variant($inner) = value { $from } else { None }
            }
        }
    };
}

references! {
    Func: Func, FuncRef;
    ExternRef: Extern, ExternRef;
    ExnRef: Exn, ExnRef;
    AnyRef: Any, AnyRef;
    EqRef: Eq, AnyRef;
    StructRef: Struct, AnyRef;
    ArrayRef: Array, AnyRef;
}

impl<V: Value> List for V {
    const TYPES: &[ValType] = &[V::TYPE];
    const WORDS: &[Type] = &[V::WORD];

    #[inline]
    unsafe fn read(store: Owner, words: Words) -> Self {
        // SAFETY: the caller's.
        let value = unsafe { Val::from_bits(store.0, &Self::TYPES[0], words.get(0).into()) };
        V::from_val(value).expect("it was made with this type")
    }

    #[inline]
    fn write(self, store: Owner, types: &[ValType], words: Words) -> Result<()> {
        let types = if V::WORD == Type::Ref { types } else { Self::TYPES };
        words.set(0, self.into_val().to_bits(store.0, &types[0])? as u64);
        Ok(())
    }
}

impl<L: List> Outcome for L {
    type Results = L;
    fn into_result(self) -> Result<L> {
        Ok(self)
    }
}

impl<L: List> Outcome for Result<L> {
    type Results = L;
    fn into_result(self) -> Result<L> {
        self
    }
}

/// A host function that takes its arguments as one list.
#[inline]
pub(super) fn host_function<T: 'static, Params: List, Results: List>(
    engine: &Engine,
    closure: impl Fn(&Runtime, Caller<'_, T>, Params) -> Result<Results> + Send + Sync + 'static,
) -> HostFunction {
    let body = body_for(move |runtime: &Runtime, caller: Caller<'_, T>, words| {
        // SAFETY: its arguments are there.
        let params = unsafe { Params::read(Owner(runtime), words) };
        closure(runtime, caller, params)?.write(Owner(runtime), Results::TYPES, words)
    });
    // SAFETY: the type is made of the same lists as the signature, and the body reads and writes just those.
    unsafe { execute::typed_host_function::<TypedFunc<Params, Results>, _>(func_type::<Params, Results>(engine), body) }
}

macro_rules! tuples {
    ([$($name:ident $index:tt)*]) => {
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($name: Value),*> List for ($($name,)*) {
            const TYPES: &[ValType] = &[$($name::TYPE),*];
            const WORDS: &[Type] = &[$($name::WORD),*];

            #[inline]
            unsafe fn read(store: Owner, words: Words) -> Self {
                // SAFETY: the caller's.
                ($(unsafe { $name::read(store, words.skip($index)) },)*)
            }

            #[inline]
            fn write(self, store: Owner, types: &[ValType], words: Words) -> Result<()> {
                $(self.$index.write(store, &types[$index..], words.skip($index))?;)*
                Ok(())
            }
        }

        #[allow(unused_variables)]
        impl<T: 'static, Body, Ret: Outcome, $($name: Value),*> Closure<T, (Caller<'_, T>, $($name,)*), Ret> for Body
        where
            Body: Fn(Caller<'_, T>, $($name),*) -> Ret + Send + Sync + 'static,
        {
            fn into_host_function(self, engine: &Engine) -> HostFunction {
                host_function(engine, move |_, caller, params: ($($name,)*)| self(caller, $(params.$index),*).into_result())
            }
        }

        #[allow(non_snake_case)]
        impl<T: 'static, Body, Ret: Outcome, $($name: Value),*> Closure<T, ($($name,)*), Ret> for Body
        where
            Body: Fn($($name),*) -> Ret + Send + Sync + 'static,
        {
            fn into_host_function(self, engine: &Engine) -> HostFunction {
                let with_caller = move |_: Caller<'_, T>, $($name: $name),*| self($($name),*);
                Closure::<T, (Caller<'_, T>, $($name,)*), Ret>::into_host_function(with_caller, engine)
            }
        }
    };
    ([$($done:tt)*] $name:ident $index:tt $($rest:tt)*) => {
        tuples!([$($done)*]);
        tuples!([$($done)* $name $index] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);
