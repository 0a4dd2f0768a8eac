//! Declares C functions, and says how C spells their types.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

/// A type that C has.
#[cfg_attr(not(test), allow(dead_code, reason = "only the generator of the headers asks"))]
pub trait Spelled {
    fn spelling() -> String;
}

/// A C function, for the headers.
#[cfg(test)]
pub struct Declaration {
    pub name: &'static str,
    pub comment: &'static [&'static str],
    pub signature: fn() -> Signature,
    pub place: (&'static str, u32),
}

/// The names and the types of its parameters, and its result.
#[cfg(test)]
type Signature = (Vec<(&'static str, String)>, String);

#[cfg(test)]
inventory::collect!(Declaration);

/// Each function's name is given in parts, so that a macro can declare a family of them.
macro_rules! functions {
    ($($(#[doc = $comment:literal])* fn [$($part:tt)*]($($name:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!($($part),*))]
            #[allow(improper_ctypes_definitions, clippy::boxed_local, reason = "C sees only pointers to these types")]
            extern "C" fn function($($name: $ty),*) $(-> $result)? $body

            #[cfg(test)]
            inventory::submit!($crate::declare::Declaration {
                name: concat!($($part),*),
                comment: &[$($comment),*],
                signature: || {
                    use $crate::declare::Spelled;
                    (vec![$((stringify!($name), <$ty>::spelling())),*], <functions!(@result $($result)?)>::spelling())
                },
                place: (file!(), line!()),
            });
        };
    )*};
    (@result) => { () };
    (@result $result:ty) => { $result };
}

macro_rules! spellings {
    ($($ty:ty = $spelling:expr;)*) => {$(
        impl $crate::declare::Spelled for $ty {
            fn spelling() -> String {
                $spelling.into()
            }
        }
    )*};
}

/// A string that ends in a zero.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(&'a c_char);

impl<'a> Text<'a> {
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: C passes a pointer to such a string.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

pub type Finalizer = Option<extern "C" fn(*mut c_void)>;

/// Some data of the host's, which is finalized when this is dropped.
pub struct HostData(pub *mut c_void, pub Finalizer);

// SAFETY: the host keeps a store, and all that belongs to it, to one thread at a time.
unsafe impl Send for HostData {}
// SAFETY: as above.
unsafe impl Sync for HostData {}

impl HostData {
    pub fn pointer(&self) -> *mut c_void {
        self.0
    }
}

impl Drop for HostData {
    fn drop(&mut self) {
        self.1.inspect(|finalize| finalize(self.0));
    }
}

spellings! {
    () = "void";
    c_void = "void";
    bool = "bool";
    u8 = "uint8_t";
    i32 = "int32_t";
    u32 = "uint32_t";
    u64 = "uint64_t";
    usize = "size_t";
    Text<'_> = "const char *";
    extern "C" fn(*mut c_void) = "patchpoint_finalizer_t";
}

macro_rules! wrappers {
    ($($ty:ty = $before:literal $after:literal;)*) => {$(
        impl<T: Spelled> Spelled for $ty {
            fn spelling() -> String {
                format!("{}{}{}", $before, T::spelling(), $after).replace("* *", "**")
            }
        }
    )*};
}

wrappers! {
    &T = "const " " *";
    &mut T = "" " *";
    *mut T = "" " *";
    Box<T> = "PATCHPOINT_OWNED " " *";
    Option<T> = "" "";
    MaybeUninit<T> = "" "";
    Borrowed<'_, T> = "" " *";
    Items<T> = "" " const *";
}

/// A pointer that C does not declare `const`, to what others may be pointing at too.
#[repr(transparent)]
pub struct Borrowed<'a, T>(pub &'a T);

impl<T> std::ops::Deref for Borrowed<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

/// A pointer to some items, whose count comes beside it.
#[repr(transparent)]
pub struct Items<T>(pub *const T);

/// Where a function puts a result.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;
