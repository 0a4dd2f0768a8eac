//! What a message has before its body.

use hyper::StatusCode;
use hyper::header::HOST;
use hyper::http::request;
use hyper::http::uri::{Authority, PathAndQuery, Scheme as UriScheme};

use super::Body;
use super::fields::Fields;
use crate::component::{ComponentType, Lift, Lower};
use crate::{Result, bail, format_err};

/// What a request has before its body.
#[derive(Default)]
pub struct Head {
    pub method: hyper::Method,
    pub scheme: Option<UriScheme>,
    pub authority: Option<Authority>,
    /// As it was given. It need not start with a slash.
    pub path: Option<String>,
    pub headers: Fields,
}

macro_rules! methods {
    ($($case:ident = $name:literal),*) => {
        #[derive(ComponentType, Lift, Lower)]
        #[component(variant)]
        pub enum Method {
            $($case,)*
            Other(String),
        }

        impl Method {
            pub fn of(method: &hyper::Method) -> Self {
                match method.as_str() {
                    $($name => Self::$case,)*
                    other => Self::Other(other.into()),
                }
            }

            fn name(&self) -> &str {
                match self {
                    $(Self::$case => $name,)*
                    Self::Other(name) => name,
                }
            }
        }
    };
}

methods!(
    Get = "GET",
    Head = "HEAD",
    Post = "POST",
    Put = "PUT",
    Delete = "DELETE",
    Connect = "CONNECT",
    Options = "OPTIONS",
    Trace = "TRACE",
    Patch = "PATCH"
);

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum Scheme {
    #[component(name = "HTTP")]
    Http,
    #[component(name = "HTTPS")]
    Https,
    Other(String),
}

impl Scheme {
    pub fn of(scheme: &UriScheme) -> Self {
        match scheme.as_str() {
            "http" => Self::Http,
            "https" => Self::Https,
            other => Self::Other(other.into()),
        }
    }

    fn name(self) -> String {
        match self {
            Self::Http => "http".into(),
            Self::Https => "https".into(),
            Self::Other(name) => name,
        }
    }
}

/// The most bytes in a part of a request's first line.
const LONGEST: usize = 64 << 10;

fn parse<T: std::str::FromStr>(text: &str) -> Result<T, ()> {
    text.parse().ok().filter(|_| text.len() <= LONGEST).ok_or(())
}

fn parse_optional<T: std::str::FromStr>(text: Option<String>) -> Result<Option<T>, ()> {
    text.as_deref().map(parse).transpose()
}

/// Each setter refuses what could not be sent.
impl Head {
    pub fn received(parts: request::Parts) -> Self {
        let uri = parts.uri.into_parts();
        let authority = uri.authority.or_else(|| parts.headers.get(HOST)?.as_bytes().try_into().ok());
        let (scheme, headers) = (uri.scheme.or(Some(UriScheme::HTTP)), Fields::received(&parts.headers));
        Self { method: parts.method, scheme, authority, path: uri.path_and_query.map(|path| path.to_string()), headers }
    }

    pub fn scheme(&self) -> Option<Scheme> {
        self.scheme.as_ref().map(Scheme::of)
    }

    pub fn authority(&self) -> Option<String> {
        self.authority.as_ref().map(ToString::to_string)
    }

    pub fn set_method(&mut self, method: &Method) -> Result<(), ()> {
        parse(method.name()).map(|method| self.method = method)
    }

    pub fn set_scheme(&mut self, scheme: Option<Scheme>) -> Result<(), ()> {
        parse_optional(scheme.map(Scheme::name)).map(|scheme| self.scheme = scheme)
    }

    pub fn set_authority(&mut self, text: Option<String>) -> Result<(), ()> {
        let authority: Option<Authority> = parse_optional(text)?;
        let is_whole =
            |it: &Authority| !it.host().is_empty() && (it.port_u16().is_some() || it.as_str().ends_with(it.host()));
        authority.as_ref().is_none_or(is_whole).then(|| self.authority = authority).ok_or(())
    }

    /// A fragment is left out.
    pub fn set_path(&mut self, mut text: Option<String>) -> Result<(), ()> {
        text.iter_mut().for_each(|text| text.truncate(text.find('#').unwrap_or(text.len())));
        text.as_deref().map(target).transpose().map(|_| self.path = text)
    }
}

/// A path, as the first line of a request has it.
pub fn target(path: &str) -> Result<PathAndQuery, ()> {
    if path.starts_with('/') || path == "*" { parse(path) } else { parse(&format!("/{path}")) }
}

/// The response for `hyper`, if it can be sent.
pub fn response(status: StatusCode, headers: &Fields, body: Body) -> Result<hyper::Response<Body>> {
    if status.is_informational() {
        bail!("the component answered with the status {status}, which is not a final one");
    }
    headers
        .content_length()
        .map_err(|()| format_err!("the content-length of the component's answer is not one number"))?;
    let mut response = hyper::Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers.to_map());
    Ok(response)
}
