//! `ComponentType`, `Lift` and `Lower`.

use heck::ToKebabCase;
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Generics, Ident, LitStr, Result, Type, parse_quote};

pub struct Derived {
    library: TokenStream,
    name: Ident,
    generics: Generics,
    /// `record`, `variant` or `enum`.
    kind: String,
    parts: Vec<Part>,
}

/// A field or a case.
struct Part {
    ident: Ident,
    name: String,
    ty: Option<Type>,
}

/// The name that a component knows something by.
pub fn name_of(ident: &Ident, attributes: &[Attribute]) -> Result<String> {
    let mut name = ident.unraw().to_string().to_kebab_case();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("component")) {
        attribute.parse_nested_meta(|meta| match meta.path.is_ident("name") {
            true => meta.value()?.parse().map(|text: LitStr| name = text.value()),
            false => Err(meta.error("expected `name = \"…\"`")),
        })?;
    }
    Ok(name)
}

impl Derived {
    pub fn parse(input: proc_macro::TokenStream) -> Result<Self> {
        let DeriveInput { attrs, ident: name, generics, data, .. } = syn::parse(input)?;
        let misfit = || {
            Error::new_spanned(
                &name,
                "expected #[component(record)] on a struct with named fields, or `variant` or `enum` on an enum",
            )
        };
        let attribute = attrs.iter().find(|attribute| attribute.path().is_ident("component")).ok_or_else(misfit)?;
        let kind = attribute.parse_args_with(Ident::parse_any)?.to_string();
        let part =
            |ident: Ident, attributes: &[Attribute], ty| Ok(Part { name: name_of(&ident, attributes)?, ident, ty });
        let parts: Result<_> = match (data, &*kind) {
            (Data::Struct(data), "record") => data
                .fields
                .into_iter()
                .map(|field| part(field.ident.ok_or_else(misfit)?, &field.attrs, Some(field.ty)))
                .collect(),
            (Data::Enum(data), "variant" | "enum") => (data.variants.into_iter())
                .map(|case| match case.fields {
                    Fields::Unit => part(case.ident, &case.attrs, None),
                    Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                        part(case.ident, &case.attrs, Some(fields.unnamed[0].ty.clone()))
                    }
                    _ => Err(Error::new_spanned(case.ident, "a case has at most one value, with no name")),
                })
                .collect(),
            _ => Err(misfit()),
        };
        Ok(Self { library: crate::library(), parts: parts?, name, generics, kind })
    }

    fn implement(&self, of: TokenStream, body: TokenStream) -> TokenStream {
        let (Self { library, name, .. }, mut generics) = (self, self.generics.clone());
        generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(#library::component::#of)));
        let (parameters, arguments, bounds) = generics.split_for_impl();
        quote!(impl #parameters #library::component::#of for #name #arguments #bounds { #body })
    }

    pub fn component_type(&self) -> TokenStream {
        let Self { library, kind, .. } = self;
        let matchers = self.parts.iter().map(|Part { name, ty, .. }| {
            let ty = ty.clone().unwrap_or(parse_quote!(()));
            quote!((#name, <#ty as #library::component::ComponentType>::matches))
        });
        let body = quote! {
            fn matches(check: #library::component::generated::TypeCheck) -> bool {
                check.is(#kind, &[#(#matchers),*])
            }
        };
        self.implement(quote!(ComponentType), body)
    }

    pub fn lift(&self) -> TokenStream {
        let library = &self.library;
        let parts = self.parts.iter().enumerate().map(|(index, Part { ident, ty, .. })| {
            let value = quote!(#library::component::Lift::lift(guest, slot.part(#index))?);
            match ty {
                _ if self.kind == "record" => quote!(#ident: #value),
                Some(_) => quote!(#index => Self::#ident(#value)),
                None => quote!(#index => Self::#ident),
            }
        });
        let value = match &*self.kind {
            "record" => quote!(Self { #(#parts),* }),
            _ => quote!(match guest.read_case(slot)? { #(#parts,)* _ => ::core::unreachable!("the type was checked") }),
        };
        let body = quote! {
            fn lift(guest: &mut #library::component::generated::Guest, slot: #library::component::generated::Slot) -> #library::Result<Self> {
                ::core::result::Result::Ok(#value)
            }
        };
        self.implement(quote!(Lift), body)
    }

    pub fn lower(&self) -> TokenStream {
        let library = &self.library;
        let lower = quote!(#library::component::Lower::lower);
        let parts = self.parts.iter().enumerate().map(|(index, Part { ident, ty, .. })| match ty {
            _ if self.kind == "record" => quote!(#lower(&self.#ident, guest, slot.part(#index))?;),
            Some(_) => quote!(Self::#ident(value) => guest.write_case(slot, #index).and_then(|slot| #lower(value, guest, slot)),),
            None => quote!(Self::#ident => guest.write_case(slot, #index).map(::core::mem::drop),),
        });
        let work = match &*self.kind {
            "record" => quote!(#(#parts)* ::core::result::Result::Ok(())),
            _ => quote!(match self { #(#parts)* }),
        };
        let body = quote! {
            fn lower(&self, guest: &mut #library::component::generated::Guest, slot: #library::component::generated::Slot) -> #library::Result<()> {
                #work
            }
        };
        // It holds nothing but references to its parts, which are `Sync`.
        let implementation = self.implement(quote!(Lower), body);
        quote!(unsafe #implementation)
    }
}
