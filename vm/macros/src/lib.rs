//! The macros of `patchpoint::component`, where they are used from.

mod bindgen;
mod derive;
mod flags;

use proc_macro::TokenStream;
use proc_macro_crate::{FoundCrate, crate_name};
use quote::{format_ident, quote};

/// Makes Rust types and traits of a WIT world.
///
/// It takes `"world" in "path"`, either of those, or `{ key: value, … }` with these keys:
///
/// | key | value |
/// | --- | --- |
/// | `world` | its name, unless the package has only one |
/// | `path` | a file or a folder, or a list of them, from the crate's own folder; `wit` by default |
/// | `inline` | WIT as a string |
/// | `imports` | `{ default: async \| trappable }`: whether the host's functions are async, and whether they return a `Result`; with `store`, they get an `Access`. In place of `default`, a string names an interface or a function |
/// | `exports` | `{ default: async }` |
/// | `with` | `{ "a:b/c.resource": MyType, "a:b/d": other::bindings::a::b::d }` |
/// | `additional_derives` | `[PartialEq, Hash]` |
///
/// An imported interface becomes a module with its types, a trait `Host` and `add_to_linker`. An exported one becomes a module in
/// `exports` with a `Guest`. The world becomes a struct with `instantiate`, and a `call_…` for each function.
///
/// A function that is `async` in WIT is concurrent. As an export it takes an `Accessor`. As an import it gets one, and is in the trait
/// `HostWithStore`, which the `HasData` of `add_to_linker` implements.
#[proc_macro]
pub fn bindgen(input: TokenStream) -> TokenStream {
    finish(syn::parse(input).and_then(bindgen::expand))
}

/// Lets a struct stand for a record, or an enum for a variant or an enum. Names are turned into kebab case, unless
/// `#[component(name = "…")]` gives one.
#[proc_macro_derive(ComponentType, attributes(component))]
pub fn component_type(input: TokenStream) -> TokenStream {
    finish(derive::Derived::parse(input).map(|derived| derived.component_type()))
}

/// Lets such a type come from a component.
#[proc_macro_derive(Lift, attributes(component))]
pub fn lift(input: TokenStream) -> TokenStream {
    finish(derive::Derived::parse(input).map(|derived| derived.lift()))
}

/// Lets such a type go to a component.
#[proc_macro_derive(Lower, attributes(component))]
pub fn lower(input: TokenStream) -> TokenStream {
    finish(derive::Derived::parse(input).map(|derived| derived.lower()))
}

/// Makes a set of flags, as in `flags! { Access { const READ; #[component(name = "write")] const CHANGE; } }`.
#[proc_macro]
pub fn flags(input: TokenStream) -> TokenStream {
    finish(syn::parse(input).map(|flags: flags::Flags| flags.expand()))
}

fn finish(outcome: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    outcome.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The library, by the name that the user's crate gives it.
fn library() -> proc_macro2::TokenStream {
    let name = match crate_name("patchpoint") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        _ => format_ident!("patchpoint"),
    };
    quote!(::#name)
}
