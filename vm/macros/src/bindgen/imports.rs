//! What the host implements: traits, and the functions that put them in a linker.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Result};
use wit_parser::{Function, FunctionKind, Type, TypeDefKind, TypeId, World};

use super::options::Style;
use super::{Generator, Place, camel, docs, snake, unsupported};

/// A method of a trait.
struct Method {
    about: TokenStream,
    name: Ident,
    params: Vec<(Ident, TokenStream)>,
    result: TokenStream,
    style: Style,
}

/// A function's name within its resource.
pub fn short_name(function: &Function) -> Result<&str> {
    match function.kind {
        FunctionKind::Constructor(_) => Ok("constructor"),
        FunctionKind::Freestanding | FunctionKind::Method(_) | FunctionKind::Static(_) => Ok(function.item_name()),
        _ => Err(unsupported(&format!("the kind of function that `{}` is", function.name))),
    }
}

impl Generator<'_> {
    pub fn resources(&self, types: &[TypeId]) -> Vec<TypeId> {
        types.iter().copied().filter(|&id| matches!(self.resolve.types[id].kind, TypeDefKind::Resource)).collect()
    }

    /// For an imported interface.
    pub fn host(&self, types: &[TypeId], functions: &[&Function]) -> Result<TokenStream> {
        let (name, host) = (&self.here.name, format_ident!("Host"));
        let (traits, definitions) = self.traits(&host, types, functions)?;
        let adder = self.adder(&[quote!(#host)], quote!(let mut instance = linker.instance(#name)?; #definitions));
        Ok(quote!(#traits #adder))
    }

    pub fn world_imports(
        &self,
        world: &World,
        types: &[TypeId],
        functions: &[&Function],
        interfaces: &[Place],
    ) -> Result<TokenStream> {
        let (name, host) = (camel(&world.name), format_ident!("{}Imports", camel(&world.name)));
        let has_own = !functions.is_empty() || !self.resources(types).is_empty();
        let (traits, definitions) = if has_own { self.traits(&host, types, functions)? } else { Default::default() };
        let path = |name: &str| {
            interfaces.iter().map(|place| self.path_to(place, &format_ident!("{name}"))).collect::<Vec<_>>()
        };
        let (bounds, adders) =
            ([path("Host"), has_own.then(|| quote!(#host)).into_iter().collect()].concat(), path("add_to_linker"));
        let adder = self.adder(
            &bounds,
            quote!(#(#adders::<T, D>(linker, host_getter)?;)* let mut instance = linker.root(); #definitions),
        );
        let (paths, aliases) =
            (self.options.with.iter().map(|(_, path)| path), (0_usize..).map(|index| format_ident!("__with_{index}")));
        Ok(quote! {
            #(#[doc(hidden)] pub use #paths as #aliases;)*
            #traits
            #[allow(clippy::all, dead_code, unused_mut, unused_variables)]
            impl #name { #adder }
        })
    }

    fn sendable(&self) -> Option<TokenStream> {
        self.options.imports.has_async().then(|| quote!(::core::marker::Send+))
    }

    fn adder(&self, bounds: &[TokenStream], body: TokenStream) -> TokenStream {
        let (library, send) = (&self.library, self.sendable());
        quote! {
            /// Defines these imports. `host_getter` finds what implements them in a store's data.
            pub fn add_to_linker<T, D>(linker: &mut #library::component::Linker<T>, host_getter: fn(&mut T) -> D::Data<'_>) -> #library::Result<()>
            where
                T: #send 'static,
                D: #library::component::HasData,
                for<'a> D::Data<'a>: #(#bounds +)*,
            {
                #body
                ::core::result::Result::Ok(())
            }
        }
    }

    /// The trait `host` with one for each resource, and the statements that define their methods in `instance`.
    fn traits(&self, host: &Ident, types: &[TypeId], functions: &[&Function]) -> Result<(TokenStream, TokenStream)> {
        let (mut traits, mut definitions, mut supertraits) = (TokenStream::new(), TokenStream::new(), Vec::new());
        for resource in self.resources(types).into_iter().map(Some).chain([None]) {
            let name = resource.map_or(host.clone(), |id| format_ident!("Host{}", camel(self.name_of(id))));
            let mut methods = Vec::new();
            if let Some(id) = resource {
                let (destructor, definition) = self.destructor(&name, id)?;
                methods.push(destructor);
                definitions.extend(definition);
            }
            for function in functions.iter().filter(|function| function.kind.resource() == resource) {
                let method = self.method(function)?;
                definitions.extend(self.definition_of(&name, function, &method));
                methods.push(method);
            }
            traits.extend(self.one_trait(&name, if resource.is_none() { &supertraits } else { &[] }, &methods));
            supertraits.push(name);
        }
        Ok((traits, definitions))
    }

    fn method(&self, function: &Function) -> Result<Method> {
        let name = if let FunctionKind::Constructor(_) = function.kind { "new" } else { short_name(function)? };
        let params = function
            .params
            .iter()
            .map(|param| Ok((snake(&param.name), self.owned(param.ty)?)))
            .collect::<Result<_>>()?;
        let result = function.result.map_or(Ok(quote!(())), |ty| self.owned(ty))?;
        Ok(Method {
            about: docs(&function.docs),
            name: snake(name),
            params,
            result,
            style: self.options.imports.style(&self.here.name, &function.name),
        })
    }

    fn definition_of(&self, of: &Ident, function: &Function, method: &Method) -> TokenStream {
        let (name, types) = (&function.name, method.params.iter().map(|(_, ty)| ty));
        let arguments: Vec<_> = (0..method.params.len()).map(|index| format_ident!("argument{index}")).collect();
        let results = if function.result.is_some() { quote!((result,)) } else { quote!(result) };
        let closure =
            self.closure(of, method, quote!((#(#arguments,)*): (#(#types,)*)), quote!(#(#arguments),*), results);
        if method.style.is_async {
            quote!(instance.func_wrap_async(#name, #closure)?;)
        } else {
            quote!(instance.func_wrap(#name, #closure)?;)
        }
    }

    fn destructor(&self, of: &Ident, id: TypeId) -> Result<(Method, TokenStream)> {
        let (name, ty, library) = (self.name_of(id), self.owned(Type::Id(id))?, &self.library);
        let style =
            Style { is_trappable: true, ..self.options.imports.style(&self.here.name, &format!("[drop]{name}")) };
        let params = vec![(format_ident!("rep"), quote!(#library::component::Resource<#ty>))];
        let method = Method { about: quote!(), name: format_ident!("drop"), params, result: quote!(()), style };
        let closure =
            self.closure(of, &method, quote!(rep), quote!(#library::component::Resource::new_own(rep)), quote!(result));
        let define = if style.is_async { quote!(resource_async) } else { quote!(resource) };
        Ok((method, quote!(instance.#define(#name, #library::component::ResourceType::host::<#ty>(), #closure)?;)))
    }

    fn closure(
        &self,
        of: &Ident,
        method: &Method,
        params: TokenStream,
        arguments: TokenStream,
        results: TokenStream,
    ) -> TokenStream {
        let (Method { name, style, .. }, library) = (method, &self.library);
        let (wait, check) = (style.is_async.then(|| quote!(.await)), style.is_trappable.then(|| quote!(?)));
        let body = quote!({
            let result = #of::#name(&mut host_getter(store.data_mut()), #arguments) #wait #check;
            #library::Result::Ok(#results)
        });
        let body = if style.is_async { quote!(::std::boxed::Box::new(async move #body)) } else { body };
        quote!(move |mut store: #library::StoreContextMut<'_, T>, #params| #body)
    }

    /// A reference to what has the trait has it too.
    fn one_trait(&self, name: &Ident, supertraits: &[Ident], methods: &[Method]) -> TokenStream {
        let (library, send) = (&self.library, self.sendable());
        let (declared, forwarded): (Vec<_>, Vec<_>) = (methods.iter())
            .map(|Method { about, name: method, params, result, style }| {
                let result = if style.is_trappable { quote!(#library::Result<#result>) } else { result.clone() };
                let result = if style.is_async {
                    quote!(impl ::core::future::Future<Output = #result> + ::core::marker::Send)
                } else {
                    result
                };
                let (names, types): (Vec<_>, Vec<_>) = params.iter().cloned().unzip();
                let signature = quote!(fn #method(&mut self #(, #names: #types)*) -> #result);
                (quote!(#about #signature;), quote!(#signature { #name::#method(*self #(, #names)*) }))
            })
            .unzip();
        quote! {
            #[allow(clippy::all, dead_code, missing_docs)]
            pub trait #name: #send #(#supertraits +)* { #(#declared)* }

            #[allow(clippy::all)]
            impl<_T: #name + ?::core::marker::Sized> #name for &mut _T { #(#forwarded)* }
        }
    }
}
