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
        _ if function.kind.is_async() => Ok(function.item_name()),
        _ => Err(unsupported(&format!("the kind of function that `{}` is", function.name))),
    }
}

fn with_store(name: &Ident) -> Ident {
    format_ident!("{name}WithStore")
}

impl Generator<'_> {
    pub fn resources(&self, types: &[TypeId]) -> Vec<TypeId> {
        types.iter().copied().filter(|&id| matches!(self.resolve.types[id].kind, TypeDefKind::Resource)).collect()
    }

    /// For an imported interface.
    pub fn host(&self, types: &[TypeId], functions: &[&Function]) -> Result<TokenStream> {
        let (name, host) = (&self.here.name, format_ident!("Host"));
        let (traits, definitions) = self.traits(&host, types, functions)?;
        let adder = self.adder(
            &[quote!(#host)],
            &[quote!(HostWithStore)],
            quote!(let mut instance = linker.instance(#name)?; #definitions),
        );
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
        let own = with_store(&host);
        let adder = self.adder(
            &bounds,
            &[path("HostWithStore"), has_own.then(|| quote!(#own)).into_iter().collect()].concat(),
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

    fn adder(&self, bounds: &[TokenStream], store_bounds: &[TokenStream], body: TokenStream) -> TokenStream {
        let (library, send) = (&self.library, self.sendable());
        quote! {
            /// Defines these imports. `host_getter` finds what implements them in a store's data.
            pub fn add_to_linker<T, D>(linker: &mut #library::component::Linker<T>, host_getter: fn(&mut T) -> D::Data<'_>) -> #library::Result<()>
            where
                T: #send 'static,
                D: #library::component::HasData #(+ #store_bounds<T>)*,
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
            let (inherited, (further, methods)) = (
                if resource.is_none() { &supertraits[..] } else { &[] },
                methods.into_iter().partition::<Vec<_>, _>(|it| it.style.has_store),
            );
            traits.extend([self.one_trait(&name, inherited, &methods), self.store_trait(&name, inherited, &further)]);
            supertraits.push(name);
        }
        Ok((traits, definitions))
    }

    fn method(&self, function: &Function) -> Result<Method> {
        let name = if let FunctionKind::Constructor(_) = function.kind { "new" } else { short_name(function)? };
        let style = self.options.imports.style_of(&self.here.name, function);
        if style.is_async && style.has_store && !function.kind.is_async() {
            return Err(unsupported(&format!("`async | store` for `{}`, which is not async in WIT,", function.name)));
        }
        let params = function
            .params
            .iter()
            .map(|param| Ok((snake(&param.name), self.owned(param.ty)?)))
            .collect::<Result<_>>()?;
        let result = function.result.map_or(Ok(quote!(())), |ty| self.owned(ty))?;
        Ok(Method { about: docs(&function.docs), name: snake(name), params, result, style })
    }

    fn definition_of(&self, of: &Ident, function: &Function, method: &Method) -> TokenStream {
        let (name, types) = (&function.name, method.params.iter().map(|(_, ty)| ty));
        let arguments: Vec<_> = (0..method.params.len()).map(|index| format_ident!("argument{index}")).collect();
        let results = if function.result.is_some() { quote!((result,)) } else { quote!(result) };
        let closure =
            self.closure(of, method, quote!((#(#arguments,)*): (#(#types,)*)), quote!(#(#arguments),*), results);
        if function.kind.is_async() {
            quote!(instance.func_wrap_concurrent(#name, #closure)?;)
        } else if method.style.is_async {
            quote!(instance.func_wrap_async(#name, #closure)?;)
        } else {
            quote!(instance.func_wrap(#name, #closure)?;)
        }
    }

    fn destructor(&self, of: &Ident, id: TypeId) -> Result<(Method, TokenStream)> {
        let (name, ty, library) = (self.name_of(id), self.owned(Type::Id(id))?, &self.library);
        let style = self.options.imports.style(&self.here.name, &format!("[drop]{name}"));
        let style = Style { is_trappable: true, is_async: style.is_async && !style.has_store, ..style };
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
        let (component, further) = (quote!(#library::component), with_store(of));
        let call = match (style.has_store, style.is_async) {
            (true, true) => quote!(<D as #further<T>>::#name(&store.with_getter(host_getter), #arguments)),
            (true, false) => quote!(<D as #further<T>>::#name(#component::Access::new(store, host_getter), #arguments)),
            (false, _) => quote!(#of::#name(&mut host_getter(store.data_mut()), #arguments)),
        };
        let body = quote!({
            let result = #call #wait #check;
            #library::Result::Ok(#results)
        });
        if style.has_store && style.is_async {
            return quote!(move |store: &#component::Accessor<T>, #params| ::std::boxed::Box::pin(async move #body));
        }
        let body = if style.is_async { quote!(::std::boxed::Box::new(async move #body)) } else { body };
        quote!(move |mut store: #library::StoreContextMut<'_, T>, #params| #body)
    }

    fn signature(&self, Method { name, params, result, style, .. }: &Method, receiver: TokenStream) -> TokenStream {
        let (library, (names, types)): (_, (Vec<_>, Vec<_>)) = (&self.library, params.iter().cloned().unzip());
        let result = if style.is_trappable { quote!(#library::Result<#result>) } else { result.clone() };
        let result = if style.is_async {
            quote!(impl ::core::future::Future<Output = #result> + ::core::marker::Send)
        } else {
            result
        };
        quote!(fn #name(#receiver #(, #names: #types)*) -> #result)
    }

    /// The methods that get the store. If there are none, every `HasData` has the trait.
    fn store_trait(&self, of: &Ident, supertraits: &[Ident], methods: &[Method]) -> TokenStream {
        let (library, name, supertraits) = (&self.library, with_store(of), supertraits.iter().map(with_store));
        let bounds = quote!(#library::component::HasData #(+ #supertraits<T>)*);
        let declared = methods.iter().map(|method| {
            let receiver = match method.style.is_async {
                true => quote!(accessor: &#library::component::Accessor<T, Self>),
                false => quote!(host: #library::component::Access<'_, T, Self>),
            };
            let (about, signature) = (&method.about, self.signature(method, receiver));
            quote!(#about #signature;)
        });
        let for_all = methods
            .is_empty()
            .then(|| quote!(impl<T: 'static, _D: ?::core::marker::Sized + #bounds> #name<T> for _D {}));
        quote! {
            #[allow(clippy::all, dead_code, missing_docs)]
            pub trait #name<T: 'static>: #bounds { #(#declared)* }
            #for_all
        }
    }

    /// A reference to what has the trait has it too.
    fn one_trait(&self, name: &Ident, supertraits: &[Ident], methods: &[Method]) -> TokenStream {
        let send = self.sendable();
        let (declared, forwarded): (Vec<_>, Vec<_>) = (methods.iter())
            .map(|own @ Method { about, name: method, params, .. }| {
                let (signature, names) = (self.signature(own, quote!(&mut self)), params.iter().map(|(name, _)| name));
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
