//! WIT's types as Rust's.

use heck::ToShoutySnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Result;
use wit_parser::{Handle, Type, TypeDefKind, TypeId, TypeOwner};

use super::options::unversioned;
use super::{Generator, Place, camel, docs, snake, unsupported};
use crate::flags::Flags;

impl Generator<'_> {
    pub fn definitions(&self, types: &[TypeId]) -> Result<TokenStream> {
        types.iter().map(|&id| self.definition(id)).collect()
    }

    fn definition(&self, id: TypeId) -> Result<TokenStream> {
        let (ty, name, library) = (&self.resolve.types[id], camel(self.name_of(id)), &self.library);
        let case = |name: &str, payload: Option<TokenStream>, about| {
            let (ident, payload, about) = (camel(name), payload.into_iter(), docs(about));
            quote!(#about #[component(name = #name)] #ident #((#payload))*,)
        };
        let (about, (kind, keyword, parts)) = (
            docs(&ty.docs),
            match &ty.kind {
                TypeDefKind::Record(record) => {
                    let fields = record.fields.iter().map(|field| {
                        let (name, ident, ty, about) =
                            (&field.name, snake(&field.name), self.owned(field.ty)?, docs(&field.docs));
                        Ok(quote!(#about #[component(name = #name)] pub #ident: #ty,))
                    });
                    (quote!(record), quote!(struct), fields.collect::<Result<TokenStream>>()?)
                }
                TypeDefKind::Variant(variant) => {
                    let cases = variant
                        .cases
                        .iter()
                        .map(|it| Ok(case(&it.name, it.ty.map(|ty| self.owned(ty)).transpose()?, &it.docs)));
                    (quote!(variant), quote!(enum), cases.collect::<Result<_>>()?)
                }
                TypeDefKind::Enum(names) => {
                    (quote!(enum), quote!(enum), names.cases.iter().map(|it| case(&it.name, None, &it.docs)).collect())
                }
                TypeDefKind::Flags(flags) => {
                    let flags = flags
                        .flags
                        .iter()
                        .map(|flag| (format_ident!("{}", flag.name.to_shouty_snake_case()), flag.name.clone()));
                    return Ok(Flags { name, flags: flags.collect() }.expand());
                }
                TypeDefKind::Resource => return Ok(self.resource(id)),
                _ => {
                    let meaning = self.spelled_out(id, &|ty| self.owned(ty))?;
                    return Ok(quote!(#[allow(dead_code, missing_docs)] pub type #name = #meaning;));
                }
            },
        );
        let mut derives = vec!["Debug"];
        let is_handle = |kind: &TypeDefKind| {
            matches!(kind, TypeDefKind::Handle(_) | TypeDefKind::Stream(_) | TypeDefKind::Future(_))
        };
        derives.extend((!self.contains(Type::Id(id), &is_handle)).then_some("Clone"));
        derives.extend((!self.contains(Type::Id(id), &is_handle) && !self.has_lists(Type::Id(id))).then_some("Copy"));
        derives.extend(matches!(ty.kind, TypeDefKind::Enum(_)).then_some(["PartialEq", "Eq"]).into_iter().flatten());
        let extra = self.options.derives.iter().filter(|path| !derives.iter().any(|own| path.is_ident(own)));
        let own = derives.iter().map(|name| format_ident!("{name}"));
        let as_error = self.is_error(id).then(|| {
            quote! {
                impl ::core::fmt::Display for #name {
                    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                        ::core::fmt::Debug::fmt(self, f)
                    }
                }

                impl ::core::error::Error for #name {}
            }
        });
        Ok(quote! {
            #about
            #[derive(#library::component::ComponentType, #library::component::Lift, #library::component::Lower #(, #own)* #(, #extra)*)]
            #[component(#kind)]
            #[allow(missing_docs)]
            pub #keyword #name { #parts }
            #as_error
        })
    }

    fn resource(&self, id: TypeId) -> TokenStream {
        let (name, library) = (camel(self.name_of(id)), &self.library);
        let key = format!("{}/{}", unversioned(&self.here.name), self.name_of(id));
        match self.options.with.iter().find(|(own, _)| own == key.trim_start_matches('/')) {
            _ if self.here.is_export => quote!(pub type #name = #library::component::ResourceAny;),
            Some((_, path)) => {
                let path = self.user_path(path);
                quote!(pub use #path as #name;)
            }
            None => quote!(#[allow(missing_docs)] pub enum #name {}),
        }
    }

    fn is_error(&self, id: TypeId) -> bool {
        let fails_with = |kind: &TypeDefKind| matches!(kind, TypeDefKind::Result(it) if matches!(it.err, Some(Type::Id(own)) if self.original(own) == id));
        self.resolve.types.iter().any(|(_, ty)| fails_with(&ty.kind))
    }

    /// What a type is another name for.
    fn original(&self, id: TypeId) -> TypeId {
        if let TypeDefKind::Type(Type::Id(inner)) = self.resolve.types[id].kind { self.original(inner) } else { id }
    }

    fn contains(&self, ty: Type, is_wanted: &dyn Fn(&TypeDefKind) -> bool) -> bool {
        let string = TypeDefKind::List(Type::Char);
        let kind = match ty {
            Type::Id(id) => &self.resolve.types[id].kind,
            Type::String => &string,
            _ => return false,
        };
        let parts = match kind {
            TypeDefKind::Record(record) => record.fields.iter().map(|field| field.ty).collect(),
            TypeDefKind::Variant(variant) => variant.cases.iter().filter_map(|case| case.ty).collect(),
            TypeDefKind::Tuple(tuple) => tuple.types.clone(),
            TypeDefKind::Result(result) => result.ok.into_iter().chain(result.err).collect(),
            TypeDefKind::Option(inner) | TypeDefKind::List(inner) | TypeDefKind::Type(inner) => vec![*inner],
            _ => Vec::new(),
        };
        is_wanted(kind) || parts.into_iter().any(|part| self.contains(part, is_wanted))
    }

    fn has_lists(&self, ty: Type) -> bool {
        self.contains(ty, &|kind| matches!(kind, TypeDefKind::List(_)))
    }

    fn place_of(&self, id: TypeId) -> Place {
        if let TypeOwner::Interface(interface) = self.resolve.types[id].owner {
            self.places[&interface].clone()
        } else {
            Place::default()
        }
    }

    pub fn owned(&self, ty: Type) -> Result<TokenStream> {
        Ok(match ty {
            Type::Id(id) if self.resolve.types[id].name.is_some() => {
                self.path_to(&self.place_of(id), &camel(self.name_of(id)))
            }
            Type::Id(id) => self.spelled_out(id, &|ty| self.owned(ty))?,
            Type::String => quote!(::std::string::String),
            Type::ErrorContext => return Err(unsupported("`error-context`")),
            simple => {
                let name = format_ident!("{}", format!("{simple:?}").to_lowercase().replace('s', "i"));
                quote!(#name)
            }
        })
    }

    /// The type as an argument of an export, which borrows whatever has a string or a list.
    pub fn borrowed(&self, ty: Type, lifetime: &TokenStream) -> Result<TokenStream> {
        let id = match ty {
            Type::String => return Ok(quote!(&#lifetime str)),
            Type::Id(id) if self.has_lists(ty) => id,
            _ => return self.owned(ty),
        };
        Ok(match self.resolve.types[id].kind {
            _ if self.resolve.types[id].name.is_some() => self.owned(ty).map(|ty| quote!(&#lifetime #ty))?,
            TypeDefKind::List(element) => self.owned(element).map(|ty| quote!(&#lifetime [#ty]))?,
            _ => self.spelled_out(id, &|ty| self.borrowed(ty, lifetime))?,
        })
    }

    fn spelled_out(&self, id: TypeId, part: &dyn Fn(Type) -> Result<TokenStream>) -> Result<TokenStream> {
        let (library, optional) = (&self.library, |ty: Option<Type>| ty.map_or(Ok(quote!(())), part));
        let carried = |ty: Option<Type>| ty.map_or(Ok(quote!(())), |ty| self.owned(ty));
        match &self.resolve.types[id].kind {
            TypeDefKind::Type(inner) => part(*inner),
            TypeDefKind::List(inner) => part(*inner).map(|inner| quote!(::std::vec::Vec<#inner>)),
            TypeDefKind::Option(inner) => part(*inner).map(|inner| quote!(::core::option::Option<#inner>)),
            TypeDefKind::Result(result) => {
                let (ok, error) = (optional(result.ok)?, optional(result.err)?);
                Ok(quote!(::core::result::Result<#ok, #error>))
            }
            TypeDefKind::Tuple(tuple) => {
                tuple.types.iter().map(|&ty| part(ty)).collect::<Result<Vec<_>>>().map(|all| quote!((#(#all,)*)))
            }
            &TypeDefKind::Handle(Handle::Own(resource) | Handle::Borrow(resource)) => {
                match self.place_of(self.original(resource)).is_export {
                    true => Ok(quote!(#library::component::ResourceAny)),
                    false => self.owned(Type::Id(resource)).map(|name| quote!(#library::component::Resource<#name>)),
                }
            }
            &TypeDefKind::Stream(item) => carried(item).map(|item| quote!(#library::component::StreamReader<#item>)),
            &TypeDefKind::Future(item) => carried(item).map(|item| quote!(#library::component::FutureReader<#item>)),
            other => Err(unsupported(&format!("a {}", other.as_str()))),
        }
    }
}
