//! Headers and trailers. A name or a value is checked when it is set, so none can end its line or add another.

use std::sync::Arc;

use hyper::HeaderMap;
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue};

use crate::Result;
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::common::interface::{Code, Host, Interface, Recode};
use crate::wasi::{WasiView, host};

/// The most bytes in one set, where each field counts for 32 more, as in HTTP/2.
const LARGEST: usize = 128 << 10;

/// Those that belong to one connection, and not to the message.
const FORBIDDEN: [&str; 9] = [
    "connection",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Default)]
pub struct Fields {
    /// With each name as it was first spelled.
    entries: Arc<Vec<(String, HeaderName, HeaderValue)>>,
    size: usize,
    is_frozen: bool,
}

/// Those of 0.3, from which 0.2 has its own.
#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum HeaderError {
    InvalidSyntax,
    Forbidden,
    Immutable,
    SizeExceeded,
    Other(Option<String>),
}

impl Code for HeaderError {
    fn of(_: host::Error) -> Self {
        Self::InvalidSyntax
    }
}

fn size_of_field(name: &HeaderName, value: &HeaderValue) -> usize {
    name.as_str().len() + value.len() + 32
}

impl Fields {
    pub fn received(map: &HeaderMap) -> Self {
        let kept = || map.iter().filter(|(name, _)| !FORBIDDEN.contains(&name.as_str()));
        let entries = kept().map(|(name, value)| (name.as_str().into(), name.clone(), value.clone())).collect();
        Self {
            entries: Arc::new(entries),
            size: kept().map(|(name, value)| size_of_field(name, value)).sum(),
            is_frozen: true,
        }
    }

    pub fn frozen(self) -> Self {
        Self { is_frozen: true, ..self }
    }

    pub fn to_map(&self) -> HeaderMap {
        self.entries.iter().map(|(_, name, value)| (name.clone(), value.clone())).collect()
    }

    /// It is an error if that is not one number, since a peer could take another for it than we do.
    pub fn content_length(&self) -> Result<Option<u64>, ()> {
        let mut values = self.values(CONTENT_LENGTH.as_str());
        let Some(first) = values.next() else { return Ok(None) };
        let is_plain = first.as_bytes().iter().all(u8::is_ascii_digit) && values.all(|other| other == first);
        first.to_str().ok().filter(|_| is_plain).and_then(|digits| digits.parse().ok()).map(Some).ok_or(())
    }

    pub fn get(&self, name: &str) -> Vec<Vec<u8>> {
        self.values(name).map(|value| value.as_bytes().to_vec()).collect()
    }

    pub fn all(&self) -> Vec<(String, Vec<u8>)> {
        self.entries.iter().map(|(name, _, value)| (name.clone(), value.as_bytes().to_vec())).collect()
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &HeaderValue> {
        self.entries.iter().filter(move |(own, ..)| own.eq_ignore_ascii_case(name)).map(|(.., value)| value)
    }

    /// Adds values for a name, in place of those that it has if it `replaces` them. If one is refused, nothing changes.
    pub fn change(&mut self, spelled: &str, values: Vec<Vec<u8>>, replaces: bool) -> Result<(), HeaderError> {
        let name = HeaderName::try_from(spelled).map_err(|_| HeaderError::InvalidSyntax)?;
        if self.is_frozen || FORBIDDEN.contains(&name.as_str()) {
            return Err(if self.is_frozen { HeaderError::Immutable } else { HeaderError::Forbidden });
        }
        let values = values
            .into_iter()
            .map(HeaderValue::try_from)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| HeaderError::InvalidSyntax)?;
        let replaced: usize =
            self.values(spelled).take_while(|_| replaces).map(|value| size_of_field(&name, value)).sum();
        let size = self.size - replaced + values.iter().map(|value| size_of_field(&name, value)).sum::<usize>();
        self.size = Some(size).filter(|&size| size <= LARGEST).ok_or(HeaderError::SizeExceeded)?;
        let entries = Arc::make_mut(&mut self.entries);
        entries.retain(|(_, own, _)| !replaces || *own != name);
        let spelled = entries.iter().find(|(_, own, _)| *own == name).map_or(spelled, |(first, ..)| first).to_owned();
        entries.extend(values.into_iter().map(|value| (spelled.clone(), name.clone(), value)));
        Ok(())
    }
}

impl Host<'_> {
    /// A view of a message's headers.
    pub fn headers_of<M: 'static>(
        &mut self,
        message: &Resource<M>,
        headers: fn(&M) -> &Fields,
    ) -> Result<Resource<Fields>> {
        Ok(self.table.push(headers(self.table.get(message)?).clone().frozen())?)
    }
}

/// The type, and the functions that both versions have.
pub fn add<T: WasiView + 'static, C: Recode<HeaderError>>(types: &mut Interface<T>) -> Result<()> {
    types.resource::<Fields>("fields")?;
    functions! { types, host:
        "[constructor]fields"() -> Resource<Fields> { host.table.push(Fields::default())? }
        "[static]fields.from-list"(entries: Vec<(String, Vec<u8>)>) -> Resource<Fields>, HeaderError => C {
            let mut fields = Fields::default();
            entries.into_iter().try_for_each(|(name, value)| fields.change(&name, vec![value], false))?;
            host.table.push(fields)?
        }
        "[method]fields.clone"(this: Resource<Fields>) -> Resource<Fields> {
            host.table.push(Fields { is_frozen: false, ..host.table.get(&this)?.clone() })?
        }
        "[method]fields.get"(this: Resource<Fields>, name: String) -> Vec<Vec<u8>> { host.table.get(&this)?.get(&name) }
        "[method]fields.has"(this: Resource<Fields>, name: String) -> bool { host.table.get(&this)?.values(&name).count() > 0 }
        "[method]fields.set"(this: Resource<Fields>, name: String, values: Vec<Vec<u8>>) -> (), HeaderError => C {
            host.table.get_mut(&this)?.change(&name, values, true)?
        }
        "[method]fields.append"(this: Resource<Fields>, name: String, value: Vec<u8>) -> (), HeaderError => C {
            host.table.get_mut(&this)?.change(&name, vec![value], false)?
        }
        "[method]fields.delete"(this: Resource<Fields>, name: String) -> (), HeaderError => C {
            host.table.get_mut(&this)?.change(&name, Vec::new(), true)?
        }
    }
    Ok(())
}
