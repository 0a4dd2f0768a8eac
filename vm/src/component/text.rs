//! Values as text, in WAVE: `{name: "you", sizes: [1, 2], kind: some(large)}`.

use std::borrow::Cow;

use wasm_wave::untyped::UntypedFuncCall;
use wasm_wave::wasm::{WasmType, WasmTypeKind, WasmValue, WasmValueError};

use super::types::ComponentFunc;
use super::{Type, Val};
use crate::Result;
use crate::error::format_err;

impl Val {
    /// Reads a value of this type.
    pub fn from_wave(ty: &Type, text: &str) -> Result<Self> {
        Ok(wasm_wave::from_str(ty, text)?)
    }

    /// Its text. A resource has none, and is shown as `<resource>`, and so are a `<stream>` and a `<future>`.
    pub fn to_wave(&self) -> Result<String> {
        Ok(wasm_wave::to_string(self)?)
    }
}

impl ComponentFunc {
    /// Reads arguments for it, with their parentheses. Options at the end may be left out.
    pub fn arguments_from_wave(&self, text: &str) -> Result<Vec<Val>> {
        let call = format!("f{text}");
        let values = UntypedFuncCall::parse(&call)
            .and_then(|call| call.to_wasm_params(self.params.parts().iter().map(|part| &part.ty)));
        values.map_err(|error| {
            let (found, detail) =
                (call.get(error.span().start.max(1)..error.span().end).unwrap_or_default(), error.detail());
            format_err!(
                "{}{} at `{found}`",
                error.kind(),
                detail.map(|detail| format!(" ({detail})")).unwrap_or_default()
            )
        })
    }
}

type Each<'a, T> = Box<dyn Iterator<Item = T> + 'a>;

macro_rules! kind {
    ($value:expr, $($rest:pat => $kind:ident,)*) => {
        kind!(@ $value, [Bool S8 U8 S16 U16 S32 U32 S64 U64 Char String List Record Tuple Variant Enum Option Result Flags] $($rest => $kind,)*)
    };
    (@ $value:expr, [$($same:ident)*] $($rest:pat => $kind:ident,)*) => {
        match $value {
            $(Self::$same { .. } => WasmTypeKind::$same,)*
            Self::Float32 { .. } => WasmTypeKind::F32,
            Self::Float64 { .. } => WasmTypeKind::F64,
            $($rest => WasmTypeKind::$kind,)*
        }
    };
}

impl WasmType for Type {
    fn kind(&self) -> WasmTypeKind {
        kind!(self, Self::Own(_) | Self::Borrow(_) | Self::Future(_) | Self::Stream(_) => Unsupported,)
    }

    fn list_element_type(&self) -> Option<Self> {
        self.parts().first().map(|part| part.ty.clone())
    }

    fn record_fields(&self) -> Each<'_, (Cow<'_, str>, Self)> {
        Box::new(self.flags_names().zip(self.tuple_element_types()))
    }

    fn tuple_element_types(&self) -> Each<'_, Self> {
        Box::new(self.parts().iter().map(|part| part.ty.clone()))
    }

    fn variant_cases(&self) -> Each<'_, (Cow<'_, str>, Option<Self>)> {
        Box::new(self.flags_names().zip(self.parts().iter().map(|part| part.payload().cloned())))
    }

    fn enum_cases(&self) -> Each<'_, Cow<'_, str>> {
        self.flags_names()
    }

    fn option_some_type(&self) -> Option<Self> {
        self.parts().get(1).map(|part| part.ty.clone())
    }

    fn result_types(&self) -> Option<(Option<Self>, Option<Self>)> {
        if let Self::Result(result) = self { Some((result.ok(), result.err())) } else { None }
    }

    fn flags_names(&self) -> Each<'_, Cow<'_, str>> {
        Box::new(self.parts().iter().map(|part| Cow::Borrowed(&*part.name)))
    }
}

macro_rules! scalars {
    ($($case:ident($ty:ty): $make:ident, $unwrap:ident;)*) => {$(
        fn $make(value: $ty) -> Self {
            Self::$case(value)
        }

        fn $unwrap(&self) -> $ty {
            if let Self::$case(value) = self { *value } else { other_kind() }
        }
    )*};
}

fn other_kind() -> ! {
    unreachable!("a value is unwrapped as the kind that it said it is")
}

type Made = Result<Val, WasmValueError>;

fn known(ty: &Type, name: &str) -> Result<String, WasmValueError> {
    if ty.flags_names().any(|own| own == name) {
        Ok(name.into())
    } else {
        Err(WasmValueError::UnknownCase(name.into()))
    }
}

fn borrowed(payload: &Option<Box<Val>>) -> Option<Cow<'_, Val>> {
    payload.as_deref().map(Cow::Borrowed)
}

impl WasmValue for Val {
    type Type = Type;

    fn kind(&self) -> WasmTypeKind {
        kind!(self, Self::Resource(_) | Self::Future(_) | Self::Stream(_) => Enum,)
    }

    scalars! {
        Bool(bool): make_bool, unwrap_bool;
        S8(i8): make_s8, unwrap_s8;
        U8(u8): make_u8, unwrap_u8;
        S16(i16): make_s16, unwrap_s16;
        U16(u16): make_u16, unwrap_u16;
        S32(i32): make_s32, unwrap_s32;
        U32(u32): make_u32, unwrap_u32;
        S64(i64): make_s64, unwrap_s64;
        U64(u64): make_u64, unwrap_u64;
        Float32(f32): make_f32, unwrap_f32;
        Float64(f64): make_f64, unwrap_f64;
        Char(char): make_char, unwrap_char;
    }

    fn make_string(text: Cow<str>) -> Self {
        Self::String(text.into())
    }

    fn make_list(_: &Type, all: impl IntoIterator<Item = Self>) -> Made {
        Ok(Self::List(all.into_iter().collect()))
    }

    fn make_record<'a>(_: &Type, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Made {
        Ok(Self::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect()))
    }

    fn make_tuple(_: &Type, all: impl IntoIterator<Item = Self>) -> Made {
        Ok(Self::Tuple(all.into_iter().collect()))
    }

    fn make_variant(ty: &Type, case: &str, payload: Option<Self>) -> Made {
        Ok(Self::Variant(known(ty, case)?, payload.map(Box::new)))
    }

    fn make_enum(ty: &Type, case: &str) -> Made {
        known(ty, case).map(Self::Enum)
    }

    fn make_option(_: &Type, payload: Option<Self>) -> Made {
        Ok(Self::Option(payload.map(Box::new)))
    }

    fn make_result(_: &Type, result: Result<Option<Self>, Option<Self>>) -> Made {
        Ok(Self::Result(result.map(|ok| ok.map(Box::new)).map_err(|error| error.map(Box::new))))
    }

    fn make_flags<'a>(ty: &Type, names: impl IntoIterator<Item = &'a str>) -> Made {
        names.into_iter().map(|name| known(ty, name)).collect::<Result<_, _>>().map(Self::Flags)
    }

    fn unwrap_string(&self) -> Cow<'_, str> {
        if let Self::String(text) | Self::Enum(text) = self { text.into() } else { other_kind() }
    }

    fn unwrap_list(&self) -> Each<'_, Cow<'_, Self>> {
        if let Self::List(all) | Self::Tuple(all) = self {
            Box::new(all.iter().map(Cow::Borrowed))
        } else {
            other_kind()
        }
    }

    fn unwrap_record(&self) -> Each<'_, (Cow<'_, str>, Cow<'_, Self>)> {
        let Self::Record(fields) = self else { other_kind() };
        Box::new(fields.iter().map(|(name, value)| (name.into(), Cow::Borrowed(value))))
    }

    fn unwrap_tuple(&self) -> Each<'_, Cow<'_, Self>> {
        self.unwrap_list()
    }

    fn unwrap_variant(&self) -> (Cow<'_, str>, Option<Cow<'_, Self>>) {
        if let Self::Variant(case, payload) = self { (case.into(), borrowed(payload)) } else { other_kind() }
    }

    fn unwrap_enum(&self) -> Cow<'_, str> {
        match self {
            Self::Resource(_) => "<resource>".into(),
            Self::Future(_) => "<future>".into(),
            Self::Stream(_) => "<stream>".into(),
            _ => self.unwrap_string(),
        }
    }

    fn unwrap_option(&self) -> Option<Cow<'_, Self>> {
        if let Self::Option(payload) = self { borrowed(payload) } else { other_kind() }
    }

    fn unwrap_result(&self) -> Result<Option<Cow<'_, Self>>, Option<Cow<'_, Self>>> {
        if let Self::Result(result) = self { result.as_ref().map(borrowed).map_err(borrowed) } else { other_kind() }
    }

    fn unwrap_flags(&self) -> Each<'_, Cow<'_, str>> {
        if let Self::Flags(names) = self { Box::new(names.iter().map(Cow::from)) } else { other_kind() }
    }
}
