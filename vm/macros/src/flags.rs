//! `flags!`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Ident, Result, Token, braced};

use crate::derive::name_of;

pub struct Flags {
    pub name: Ident,
    /// Each constant, and its name in a component.
    pub flags: Vec<(Ident, String)>,
}

impl Parse for Flags {
    fn parse(input: ParseStream) -> Result<Self> {
        let (name, mut flags, body): (Ident, _, _);
        (name, flags) = (input.parse()?, Vec::new());
        braced!(body in input);
        while !body.is_empty() {
            let (attributes, _, ident, _) = (
                body.call(Attribute::parse_outer)?,
                body.parse::<Token![const]>()?,
                body.parse()?,
                body.parse::<Token![;]>()?,
            );
            flags.push((Ident::clone(&ident), name_of(&ident, &attributes)?));
        }
        if flags.len() > 32 {
            Err(syn::Error::new_spanned(name, "there are at most 32 flags"))
        } else {
            Ok(Self { name, flags })
        }
    }
}

impl Flags {
    pub fn expand(&self) -> TokenStream {
        let (library, name) = (crate::library(), &self.name);
        let (component, (idents, names)): (_, (Vec<_>, Vec<_>)) =
            (quote!(#library::component), self.flags.iter().cloned().unzip());
        let (bits, place) = (
            (0..32).map(|bit| 1_u32 << bit),
            quote!(guest: &mut #component::generated::Guest, slot: #component::generated::Slot),
        );
        quote! {
            #component::generated::bitflags! {
                #[allow(missing_docs)]
                #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
                pub struct #name: u32 {
                    #(const #idents = #bits;)*
                }
            }

            impl #component::ComponentType for #name {
                fn matches(check: #component::generated::TypeCheck) -> bool {
                    check.is("flags", &[#((#names, <() as #component::ComponentType>::matches)),*])
                }
            }

            impl #component::Lift for #name {
                fn lift(#place) -> #library::Result<Self> {
                    guest.read_bits(slot).map(|bits| Self::from_bits_retain(bits as u32))
                }
            }

            unsafe impl #component::Lower for #name {
                fn lower(&self, #place) -> #library::Result<()> {
                    guest.write_bits(slot, (*self & Self::all()).bits().into())
                }
            }
        }
    }
}
