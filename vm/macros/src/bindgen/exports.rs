//! What the host calls: structs of functions whose types have been checked.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Result;
use wit_parser::{Function, TypeId, World};

use super::imports::short_name;
use super::{Generator, Place, camel, docs, snake};

/// The parts of such a struct. `values` find the fields in `instance`, below the export `outer`.
#[derive(Default)]
pub struct Members {
    fields: TokenStream,
    values: TokenStream,
    /// With the resource that each belongs to.
    methods: Vec<(Option<TypeId>, TokenStream)>,
}

impl Members {
    fn methods_of(&self, resource: Option<TypeId>) -> TokenStream {
        self.methods.iter().filter(|(own, _)| *own == resource).map(|(_, method)| method.clone()).collect()
    }
}

impl Generator<'_> {
    pub fn exported_functions(&self, functions: &[&Function]) -> Result<Members> {
        let (library, mut members) = (&self.library, Members::default());
        for (index, function) in functions.iter().enumerate() {
            let (name, field, resource) = (&function.name, format_ident!("function{index}"), function.kind.resource());
            let style = self.options.exports.style_of(&self.here.name, function);
            // A concurrent call may outlast its future, so it owns its arguments.
            let is_concurrent = style.is_async && style.has_store;
            let params = |lifetime| {
                let ty = |ty| if is_concurrent { self.owned(ty) } else { self.borrowed(ty, &lifetime) };
                function.params.iter().map(|param| ty(param.ty)).collect::<Result<Vec<_>>>()
            };
            // A function that takes `'static` references takes any.
            let (lasting, types, result) =
                (params(quote!('static))?, params(quote!())?, function.result.map(|ty| self.owned(ty)).transpose()?);
            let results = result.iter();
            members.fields.extend(quote!(#field: #library::component::TypedFunc<(#(#lasting,)*), (#(#results,)*)>,));
            let found = self.lookup(name);
            members.values.extend(quote! {
                #field: #library::error::Context::context(instance.get_typed_func(&store, #found), ::core::concat!("the export `", #name, "`"))?,
            });

            let arguments: Vec<_> = (0..types.len()).map(|index| format_ident!("argument{index}")).collect();
            let (keyword, bound, call) = match style.is_async {
                _ if is_concurrent => (
                    quote!(async),
                    quote!(component::AsAccessor),
                    quote!(call_concurrent(store, (#(#arguments,)*)).await),
                ),
                true => (quote!(async), quote!(AsContextMut), quote!(call_async(store, (#(#arguments,)*)).await)),
                false => (quote!(), quote!(AsContextMut), quote!(call(store, (#(#arguments,)*)))),
            };
            let (method, about) = (snake(&format!("call-{}", short_name(function)?)), docs(&function.docs));
            let owner = if resource.is_some() { quote!(self.0) } else { quote!(self) };
            let (result, unpack) = result.map_or((quote!(()), quote!()), |ty| (ty, quote!(.map(|results| results.0))));
            let method = quote! {
                #about
                pub #keyword fn #method<S: #library::#bound>(&self, store: S #(, #arguments: #types)*) -> #library::Result<#result> {
                    #owner.#field.#call #unpack
                }
            };
            members.methods.push((resource, method));
        }
        Ok(members)
    }

    fn lookup(&self, name: &str) -> TokenStream {
        let (library, missing) = (&self.library, format!("the component does not export `{name}`"));
        quote!(#library::error::Context::context(instance.get_export_index(&store, outer, #name), #missing)?)
    }

    /// For an exported interface.
    pub fn guest(&self, types: &[TypeId], functions: &[&Function]) -> Result<TokenStream> {
        let (library, members, found) =
            (&self.library, self.exported_functions(functions)?, self.lookup(&self.here.name));
        let (Members { fields, values, .. }, methods) = (&members, members.methods_of(None));
        let resources = self.resources(types).into_iter().map(|id| {
            let (name, getter) = (format_ident!("Guest{}", camel(self.name_of(id))), snake(self.name_of(id)));
            let methods = members.methods_of(Some(id));
            quote! {
                pub struct #name<'a>(&'a Guest);
                impl #name<'_> { #methods }
                impl Guest {
                    pub fn #getter(&self) -> #name<'_> {
                        #name(self)
                    }
                }
            }
        });
        Ok(quote! {
            #[derive(Clone)]
            pub struct Guest { #fields }

            impl Guest {
                pub fn new(store: impl #library::AsContext, instance: &#library::component::Instance) -> #library::Result<Self> {
                    let outer = ::core::option::Option::None;
                    let outer = ::core::option::Option::Some(&#found);
                    ::core::result::Result::Ok(Self { #values })
                }
                #methods
            }
            #(#resources)*
        })
    }

    pub fn world_exports(&mut self, world: &World, members: Members, interfaces: &[Place]) -> TokenStream {
        self.here = Place::default();
        let (library, name, about) = (&self.library, camel(&world.name), docs(&world.docs));
        let (component, pre) = (quote!(#library::component), format_ident!("{name}Pre"));
        let (Members { fields, values, .. }, methods) = (&members, members.methods_of(None));
        let getter =
            |place: &Place| snake(&place.path[1..].iter().map(ToString::to_string).collect::<Vec<_>>().join("-"));
        let getters: Vec<_> = interfaces.iter().map(getter).collect();
        let guests: Vec<_> = interfaces.iter().map(|place| self.path_to(place, &format_ident!("Guest"))).collect();
        let ways = [
            (quote!(), format_ident!("instantiate"), quote!()),
            (quote!(async), format_ident!("instantiate_async"), quote!(.await)),
        ];
        let ways = ways.map(|(keyword, method, wait)| {
            quote! {
                #[allow(dead_code, missing_docs)]
                impl #name {
                    pub #keyword fn #method<T: 'static>(
                        store: impl #library::AsContextMut<Data = T>,
                        component: &#component::Component,
                        linker: &#component::Linker<T>,
                    ) -> #library::Result<Self> {
                        #pre(linker.instantiate_pre(component)?).#method(store) #wait
                    }
                }

                #[allow(dead_code, missing_docs)]
                impl<T> #pre<T> {
                    pub #keyword fn #method(&self, mut store: impl #library::AsContextMut<Data = T>) -> #library::Result<#name> {
                        let instance = self.0.#method(&mut store) #wait ?;
                        #name::new(store, &instance)
                    }
                }
            }
        });
        quote! {
            #about
            #[allow(clippy::all, dead_code, missing_docs)]
            pub struct #name { #fields #(#getters: #guests,)* }

            #[allow(clippy::all, dead_code, missing_docs, unused_variables)]
            impl #name {
                pub fn new(store: impl #library::AsContext, instance: &#component::Instance) -> #library::Result<Self> {
                    let outer: ::core::option::Option<&#component::ComponentExportIndex> = ::core::option::Option::None;
                    ::core::result::Result::Ok(Self { #values #(#getters: #guests::new(&store, instance)?,)* })
                }
                #methods
                #(pub fn #getters(&self) -> &#guests { &self.#getters })*
            }

            /// A component of this world with its imports, ready to be instantiated.
            pub struct #pre<T>(#component::InstancePre<T>);

            #[allow(dead_code, missing_docs)]
            impl<T> #pre<T> {
                pub fn new(pre: #component::InstancePre<T>) -> #library::Result<Self> {
                    ::core::result::Result::Ok(Self(pre))
                }

                pub fn instance_pre(&self) -> &#component::InstancePre<T> {
                    &self.0
                }

                pub fn engine(&self) -> &#library::Engine {
                    self.0.engine()
                }
            }

            impl<T> ::core::clone::Clone for #pre<T> {
                fn clone(&self) -> Self {
                    Self(self.0.clone())
                }
            }
            #(#ways)*
        }
    }
}
