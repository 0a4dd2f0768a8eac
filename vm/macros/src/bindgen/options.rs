//! What `bindgen!` is given.

use std::path::PathBuf;

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Ident, LitStr, Path, Result, Token, braced, bracketed, token};
use wit_parser::{Function, Resolve, WorldId};

#[derive(Default)]
pub struct Options {
    world: Option<String>,
    paths: Vec<String>,
    inline: Option<String>,
    pub imports: Rules,
    pub exports: Rules,
    /// Each key has a `/` where it may have had a `.`.
    pub with: Vec<(String, Path)>,
    pub derives: Vec<Path>,
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub is_async: bool,
    pub is_trappable: bool,
    /// Whether it gets the store, and not only a part of the data.
    pub has_store: bool,
}

/// The style of the functions that have each name or are in it, and with no name that of the others.
#[derive(Default)]
pub struct Rules(Vec<(Option<String>, Style)>);

impl Rules {
    pub fn style(&self, interface: &str, function: &str) -> Style {
        let whole = normal(&format!("{}/{function}", unversioned(interface)));
        let fits = |key: &String| key == function || rest_after(key, whole.trim_start_matches('/')).is_some();
        let named = self.0.iter().find(|(key, _)| key.as_ref().is_some_and(fits));
        named.or(self.0.iter().find(|(key, _)| key.is_none())).map(|&(_, style)| style).unwrap_or_default()
    }

    /// A function that is `async` in WIT is concurrent, whatever the rules say.
    pub fn style_of(&self, interface: &str, function: &Function) -> Style {
        let style = self.style(interface, &function.name);
        if function.kind.is_async() { Style { is_async: true, has_store: true, ..style } } else { style }
    }

    pub fn has_async(&self) -> bool {
        self.0.iter().any(|(_, style)| style.is_async)
    }
}

pub fn unversioned(name: &str) -> &str {
    name.split('@').next().unwrap_or(name)
}

/// A name with no version, whose parts are apart by `/`.
fn normal(key: &str) -> String {
    let (name, version) = key.split_once('@').unwrap_or((key, ""));
    let item =
        version.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.').trim_start_matches('/');
    [name, item].join("/").trim_end_matches('/').replace('.', "/")
}

/// The parts of `name` that follow those of `key`, if it starts with them.
pub fn rest_after<'n>(key: &str, name: &'n str) -> Option<impl Iterator<Item = &'n str>> {
    let rest = name.strip_prefix(key).filter(|rest| rest.is_empty() || rest.starts_with([':', '/']))?;
    Some(rest.split([':', '/']).skip(1))
}

/// `{ key: value, … }`.
fn entries(input: ParseStream, mut entry: impl FnMut(ParseStream) -> Result<()>) -> Result<()> {
    let body;
    braced!(body in input);
    while !body.is_empty() {
        entry(&body)?;
        if !body.is_empty() {
            body.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

fn list<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    let body;
    bracketed!(body in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&body)?.into_iter().collect())
}

fn text(input: ParseStream) -> Result<String> {
    input.parse().map(|text: LitStr| text.value())
}

impl Parse for Rules {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut rules = Vec::new();
        entries(input, |input| {
            let key = if input.peek(LitStr) {
                Some(normal(&text(input)?))
            } else {
                input.parse::<Token![default]>().map(|_| None)?
            };
            let (mut style, _) = (Style::default(), input.parse::<Token![:]>()?);
            for flag in Punctuated::<_, Token![|]>::parse_separated_nonempty_with(input, Ident::parse_any)? {
                match &*flag.to_string() {
                    "async" => style.is_async = true,
                    "trappable" => style.is_trappable = true,
                    "store" => style.has_store = true,
                    _ => return Err(Error::new_spanned(flag, "expected `async`, `store` or `trappable`")),
                }
            }
            rules.push((key, style));
            Ok(())
        })?;
        Ok(Self(rules))
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        if input.peek(token::Brace) {
            entries(input, |input| options.parse_entry(input))?;
            return Ok(options);
        }
        options.world = input.peek(LitStr).then(|| text(input)).transpose()?;
        if input.parse::<Option<Token![in]>>()?.is_some() {
            options.paths.push(text(input)?);
        }
        Ok(options)
    }
}

impl Options {
    fn parse_entry(&mut self, input: ParseStream) -> Result<()> {
        let (key, _) = (input.parse::<Ident>()?, input.parse::<Token![:]>()?);
        match &*key.to_string() {
            "world" => self.world = Some(text(input)?),
            "inline" => self.inline = Some(text(input)?),
            "path" if input.peek(LitStr) => self.paths.push(text(input)?),
            "path" => self.paths.extend(list(input)?.iter().map(LitStr::value)),
            "imports" => self.imports = input.parse()?,
            "exports" => self.exports = input.parse()?,
            "additional_derives" => self.derives = list(input)?,
            "with" => entries(input, |input| {
                let (key, _, path) = (text(input)?, input.parse::<Token![:]>()?, input.parse()?);
                self.with.push((normal(&key), path));
                Ok(())
            })?,
            _ => {
                return Err(Error::new_spanned(
                    key,
                    "the keys are world, path, inline, imports, exports, with and additional_derives",
                ));
            }
        }
        Ok(())
    }

    /// The packages, the world, and the files that were read.
    pub fn read(&self) -> Result<(Resolve, WorldId, Vec<PathBuf>)> {
        let failed = |error| Error::new(Span::call_site(), format!("{error:#}"));
        let (mut resolve, mut packages, mut files) = (Resolve::default(), Vec::new(), Vec::new());
        let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let has_default = self.paths.is_empty() && (self.inline.is_none() || root.join("wit").exists());
        for path in self.paths.iter().map(String::as_str).chain(has_default.then_some("wit")) {
            let (package, sources) = resolve.push_path(root.join(path)).map_err(failed)?;
            packages.push(package);
            files.extend(sources.paths().map(PathBuf::from));
        }
        if let Some(text) = &self.inline {
            packages = vec![resolve.push_str("inline.wit", text).map_err(failed)?];
        }
        let world = resolve.select_world(&packages, self.world.as_deref()).map_err(failed)?;
        Ok((resolve, world, files))
    }
}
