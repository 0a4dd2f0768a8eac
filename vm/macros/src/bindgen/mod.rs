//! `bindgen!`: the world, and the tree of modules that holds its interfaces.

mod exports;
mod imports;
mod options;
mod types;

use std::collections::{BTreeMap, HashMap};

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, Ident, Result};
use wit_parser::{Docs, Function, InterfaceId, Resolve, TypeId, World, WorldItem, WorldKey};

use self::options::{Options, rest_after, unversioned};

struct Generator<'a> {
    library: TokenStream,
    resolve: &'a Resolve,
    options: &'a Options,
    /// Where each interface is. One that is both imported and exported is the export, once that has been made.
    places: HashMap<InterfaceId, Place>,
    /// The module that is being written.
    here: Place,
    root: Module,
}

#[derive(Clone, Default)]
struct Place {
    path: Vec<Ident>,
    is_export: bool,
    /// The interface's name as a component has it. It is empty for the world.
    name: String,
}

#[derive(Default)]
struct Module {
    items: TokenStream,
    inner: BTreeMap<Ident, Module>,
}

impl Module {
    fn finish(self) -> TokenStream {
        let (names, inner): (Vec<_>, Vec<_>) =
            self.inner.into_iter().map(|(name, module)| (name, module.finish())).unzip();
        let items = self.items;
        quote!(#items #(#[allow(clippy::all, dead_code, missing_docs, unused_imports, unused_mut, unused_variables)] pub mod #names { #inner })*)
    }
}

pub fn expand(options: Options) -> Result<TokenStream> {
    let (resolve, world, files) = options.read()?;
    let (places, here, root) = Default::default();
    let mut generator =
        Generator { library: crate::library(), resolve: &resolve, options: &options, places, here, root };
    let world = generator.world(&resolve.worlds[world])?;
    // So that a change to one of them makes cargo build again.
    let files = files.iter().map(|path| path.to_string_lossy());
    let modules = generator.root.finish();
    Ok(quote!(#world #modules #(const _: &[u8] = ::core::include_bytes!(#files);)*))
}

fn escaped(name: String) -> Ident {
    syn::parse_str(&name).unwrap_or_else(|_| format_ident!("{name}_"))
}

fn snake(name: &str) -> Ident {
    escaped(name.to_snake_case())
}

fn camel(name: &str) -> Ident {
    escaped(name.to_upper_camel_case())
}

fn docs(docs: &Docs) -> TokenStream {
    let text = docs.contents.iter();
    quote!(#(#[doc = #text])*)
}

fn unsupported(what: &str) -> Error {
    Error::new(Span::call_site(), format!("{what} is not supported"))
}

impl<'a> Generator<'a> {
    fn world(&mut self, world: &'a World) -> Result<TokenStream> {
        let mut interfaces = Vec::new();
        for (key, id) in interfaces_of(&world.imports) {
            interfaces.push(self.interface(key, id, false)?);
        }
        self.here = Place::default();
        let own = |item: &WorldItem| if let WorldItem::Type { id, .. } = item { Some(*id) } else { None };
        let types: Vec<_> = world.imports.values().filter_map(own).collect();
        let definitions = self.definitions(&types)?;
        let imports = self.world_imports(world, &types, &functions_of(&world.imports), &interfaces)?;
        let functions = self.exported_functions(&functions_of(&world.exports))?;
        let exported =
            interfaces_of(&world.exports).map(|(key, id)| self.interface(key, id, true)).collect::<Result<Vec<_>>>()?;
        let exports = self.world_exports(world, functions, &exported);
        Ok(quote!(#definitions #imports #exports))
    }

    fn interface(&mut self, key: &WorldKey, id: InterfaceId, is_export: bool) -> Result<Place> {
        let path = is_export.then(|| format_ident!("exports")).into_iter().chain(self.path_of(key)).collect();
        self.here = Place { path, is_export, name: self.resolve.name_world_key(key) };
        self.places.insert(id, self.here.clone());
        let interface = &self.resolve.interfaces[id];
        let (types, functions): (Vec<_>, Vec<_>) =
            (interface.types.values().copied().collect(), interface.functions.values().collect());
        let items = match self.replacement(unversioned(&self.here.name)).filter(|_| !is_export) {
            Some(path) => quote!(pub use #path::*;),
            None => {
                let functions =
                    if is_export { self.guest(&types, &functions)? } else { self.host(&types, &functions)? };
                [self.definitions(&types)?, functions].into_iter().collect()
            }
        };
        self.here
            .path
            .iter()
            .fold(&mut self.root, |module, name| module.inner.entry(name.clone()).or_default())
            .items = items;
        Ok(self.here.clone())
    }

    /// A package's module has its version only where there are several.
    fn path_of(&self, key: &WorldKey) -> Vec<Ident> {
        let interface = match key {
            WorldKey::Name(name) => return vec![snake(name)],
            WorldKey::Interface(id) => &self.resolve.interfaces[*id],
        };
        let own = &self.resolve.packages[interface.package.expect("a named interface has a package")].name;
        let twins = self
            .resolve
            .package_names
            .keys()
            .filter(|it| (&it.namespace, &it.name) == (&own.namespace, &own.name))
            .count();
        let version = own.version.as_ref().filter(|_| twins > 1).map(ToString::to_string).unwrap_or_default();
        vec![
            snake(&own.namespace),
            snake(&format!("{}{version}", own.name)),
            snake(interface.name.as_deref().unwrap_or_default()),
        ]
    }

    /// What `with` puts in the place of an interface.
    fn replacement(&self, name: &str) -> Option<TokenStream> {
        let (path, rest) = self.options.with.iter().find_map(|(key, path)| Some((path, rest_after(key, name)?)))?;
        let (path, rest) = (self.user_path(path), rest.map(snake));
        Some(quote!(#path #(::#rest)*))
    }

    /// A path as the user wrote it beside the macro, for use here. It goes by a name at the root, since it may be another crate's.
    fn user_path(&self, path: &syn::Path) -> TokenStream {
        let position = self.options.with.iter().position(|(_, own)| std::ptr::eq(own, path)).unwrap_or_default();
        self.path_to(&Place::default(), &format_ident!("__with_{position}"))
    }

    fn path_to(&self, place: &Place, name: &Ident) -> TokenStream {
        if place.path == self.here.path {
            return quote!(#name);
        }
        let (up, down) = (self.here.path.iter().map(|_| quote!(super)), &place.path);
        quote!(#(#up::)* #(#down::)* #name)
    }

    fn name_of(&self, id: TypeId) -> &'a str {
        self.resolve.types[id].name.as_deref().unwrap_or_default()
    }
}

fn interfaces_of<'w>(
    items: impl IntoIterator<Item = (&'w WorldKey, &'w WorldItem)>,
) -> impl Iterator<Item = (&'w WorldKey, InterfaceId)> {
    items
        .into_iter()
        .filter_map(|(key, item)| if let WorldItem::Interface { id, .. } = item { Some((key, *id)) } else { None })
}

fn functions_of<'w>(items: impl IntoIterator<Item = (&'w WorldKey, &'w WorldItem)>) -> Vec<&'w Function> {
    items
        .into_iter()
        .filter_map(|(_, item)| if let WorldItem::Function(function) = item { Some(function) } else { None })
        .collect()
}
