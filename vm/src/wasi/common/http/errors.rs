//! The ways in which an exchange fails.

use std::error::Error;
use std::io;

use tokio_rustls::rustls;

use crate::component::{ComponentType, Lift, Lower};
use crate::wasi::common::interface::Code;
use crate::wasi::host::{self, SystemError};

#[derive(Clone, Debug, ComponentType, Lift, Lower, thiserror::Error)]
#[component(variant)]
#[error("{self:?}")]
pub enum ErrorCode {
    #[component(name = "DNS-timeout")]
    DnsTimeout,
    #[component(name = "DNS-error")]
    DnsError(DnsErrorPayload),
    DestinationNotFound,
    DestinationUnavailable,
    #[component(name = "destination-IP-prohibited")]
    DestinationIpProhibited,
    #[component(name = "destination-IP-unroutable")]
    DestinationIpUnroutable,
    ConnectionRefused,
    ConnectionTerminated,
    ConnectionTimeout,
    ConnectionReadTimeout,
    ConnectionWriteTimeout,
    ConnectionLimitReached,
    #[component(name = "TLS-protocol-error")]
    TlsProtocolError,
    #[component(name = "TLS-certificate-error")]
    TlsCertificateError,
    #[component(name = "TLS-alert-received")]
    TlsAlertReceived(TlsAlertReceivedPayload),
    #[component(name = "HTTP-request-denied")]
    HttpRequestDenied,
    #[component(name = "HTTP-request-length-required")]
    HttpRequestLengthRequired,
    #[component(name = "HTTP-request-body-size")]
    HttpRequestBodySize(Option<u64>),
    #[component(name = "HTTP-request-method-invalid")]
    HttpRequestMethodInvalid,
    #[component(name = "HTTP-request-URI-invalid")]
    HttpRequestUriInvalid,
    #[component(name = "HTTP-request-URI-too-long")]
    HttpRequestUriTooLong,
    #[component(name = "HTTP-request-header-section-size")]
    HttpRequestHeaderSectionSize(Option<u32>),
    #[component(name = "HTTP-request-header-size")]
    HttpRequestHeaderSize(Option<FieldSizePayload>),
    #[component(name = "HTTP-request-trailer-section-size")]
    HttpRequestTrailerSectionSize(Option<u32>),
    #[component(name = "HTTP-request-trailer-size")]
    HttpRequestTrailerSize(FieldSizePayload),
    #[component(name = "HTTP-response-incomplete")]
    HttpResponseIncomplete,
    #[component(name = "HTTP-response-header-section-size")]
    HttpResponseHeaderSectionSize(Option<u32>),
    #[component(name = "HTTP-response-header-size")]
    HttpResponseHeaderSize(FieldSizePayload),
    #[component(name = "HTTP-response-body-size")]
    HttpResponseBodySize(Option<u64>),
    #[component(name = "HTTP-response-trailer-section-size")]
    HttpResponseTrailerSectionSize(Option<u32>),
    #[component(name = "HTTP-response-trailer-size")]
    HttpResponseTrailerSize(FieldSizePayload),
    #[component(name = "HTTP-response-transfer-coding")]
    HttpResponseTransferCoding(Option<String>),
    #[component(name = "HTTP-response-content-coding")]
    HttpResponseContentCoding(Option<String>),
    #[component(name = "HTTP-response-timeout")]
    HttpResponseTimeout,
    #[component(name = "HTTP-upgrade-failed")]
    HttpUpgradeFailed,
    #[component(name = "HTTP-protocol-error")]
    HttpProtocolError,
    LoopDetected,
    ConfigurationError,
    InternalError(Option<String>),
}

#[derive(Clone, Debug, Default, ComponentType, Lift, Lower)]
#[component(record)]
pub struct DnsErrorPayload {
    rcode: Option<String>,
    info_code: Option<u16>,
}

#[derive(Clone, Debug, ComponentType, Lift, Lower)]
#[component(record)]
pub struct TlsAlertReceivedPayload {
    alert_id: Option<u8>,
    alert_message: Option<String>,
}

#[derive(Clone, Debug, ComponentType, Lift, Lower)]
#[component(record)]
pub struct FieldSizePayload {
    field_name: Option<String>,
    field_size: Option<u32>,
}

impl Code for ErrorCode {
    fn of(error: host::Error) -> Self {
        match error {
            host::Error::NotGranted => Self::HttpRequestDenied,
            host::Error::System(SystemError::CONNREFUSED) => Self::ConnectionRefused,
            host::Error::System(SystemError::TIMEDOUT) => Self::ConnectionTimeout,
            host::Error::System(SystemError::CONNRESET | SystemError::CONNABORTED | SystemError::PIPE) => {
                Self::ConnectionTerminated
            }
            host::Error::System(SystemError::HOSTUNREACH | SystemError::NETUNREACH) => Self::DestinationIpUnroutable,
            host::Error::System(SystemError::MFILE | SystemError::NFILE) => Self::ConnectionLimitReached,
            other => Self::InternalError(Some(other.to_string())),
        }
    }
}

impl ErrorCode {
    /// The code for the first of an error's sources that has one.
    pub fn caused_by(error: &(dyn Error + 'static)) -> Self {
        if let Some(own) = error.downcast_ref::<Self>() {
            return own.clone();
        }
        let inner =
            error.downcast_ref::<io::Error>().and_then(|error| Some(error.get_ref()? as &(dyn Error + 'static)));
        match (error.downcast_ref(), error.downcast_ref::<io::Error>().and_then(SystemError::from_io_error)) {
            (Some(rustls::Error::InvalidCertificate(_)), _) => Self::TlsCertificateError,
            (Some(&rustls::Error::AlertReceived(alert)), _) => Self::TlsAlertReceived(TlsAlertReceivedPayload {
                alert_id: Some(alert.into()),
                alert_message: Some(format!("{alert:?}")),
            }),
            (Some(_), _) => Self::TlsProtocolError,
            (_, Some(system)) => Self::of(system.into()),
            _ if error.downcast_ref().is_some_and(hyper::Error::is_incomplete_message) => Self::HttpResponseIncomplete,
            _ => inner.or(error.source()).map_or(Self::HttpProtocolError, Self::caused_by),
        }
    }
}
