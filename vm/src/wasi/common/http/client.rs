//! The requests that a component makes: HTTP/1.1 on a connection of its own, which the background thread drives. No redirect is followed,
//! so the host that was checked is the only one that is reached.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hyper::header::{HOST, HeaderValue};
use hyper::http::uri::Scheme;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::fields::Fields;
use super::head::{Head, target};
use super::incoming_body::IncomingBody;
use super::{Body, ErrorCode};
use crate::Result;
use crate::wasi::common::background::Job;
use crate::wasi::host::{Network, Target};

/// For each of the three waits that a request does not limit itself.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct RequestOptions {
    pub connect: Option<u64>,
    pub first_byte: Option<u64>,
    pub between_bytes: Option<u64>,
}

pub type Exchange = Arc<Job<Result<(StatusCode, Fields, IncomingBody), ErrorCode>>>;

/// It trusts what the system does, or the certificates that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "it has no post-quantum key exchange, but the other provider takes minutes to build")]
    let builder = ClientConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().expect("the provider has the default versions");
    Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()
});

struct Destination {
    host: String,
    port: u16,
    is_secure: bool,
}

trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<C: AsyncRead + AsyncWrite + Send + Unpin> Connection for C {}

fn failed(error: impl std::error::Error + 'static) -> ErrorCode {
    ErrorCode::caused_by(&error)
}

impl Destination {
    async fn connect(self) -> Result<Box<dyn Connection>, ErrorCode> {
        let addresses = tokio::net::lookup_host((&*self.host, self.port))
            .await
            .map_err(|_| ErrorCode::DnsError(Default::default()))?;
        let stream = TcpStream::connect(&*addresses.collect::<Vec<_>>()).await.map_err(failed)?;
        stream.set_nodelay(true).map_err(failed)?;
        if !self.is_secure {
            return Ok(Box::new(stream));
        }
        let name = self.host.try_into().map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
        Ok(Box::new(TLS.connect(name, stream).await.map_err(failed)?))
    }
}

fn prepare(network: &Network, head: Head, body: Body) -> Result<(Destination, Request<Body>), ErrorCode> {
    let (scheme, invalid) = (head.scheme.unwrap_or(Scheme::HTTPS), || ErrorCode::HttpRequestUriInvalid);
    let is_secure = scheme == Scheme::HTTPS;
    if !is_secure && scheme != Scheme::HTTP {
        return Err(ErrorCode::HttpProtocolError);
    }
    // With a user's name in it, an authority reads as another host than it is.
    let authority = head.authority.filter(|authority| !authority.as_str().contains('@')).ok_or_else(invalid)?;
    let (server, port) = Target::parse_with_port(authority.as_str()).ok_or_else(invalid)?;
    let port = port.unwrap_or(if is_secure { 443 } else { 80 });
    if !network.may_request(&server, port) {
        return Err(ErrorCode::HttpRequestDenied);
    }
    if head.headers.content_length().map_or(true, |length| length > Some(0) && !body.is_open()) {
        return Err(ErrorCode::HttpRequestBodySize(Some(0)));
    }
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut()) =
        (head.method, target(&head.path.unwrap_or_default()).map_err(|()| invalid())?.into());
    *request.headers_mut() = head.headers.to_map();
    request.headers_mut().insert(HOST, HeaderValue::try_from(authority.as_str()).map_err(|_| invalid())?);
    Ok((Destination { host: server.to_string(), port, is_secure }, request))
}

async fn exchange(
    destination: Destination,
    request: Request<Body>,
    options: RequestOptions,
) -> Result<(StatusCode, Fields, IncomingBody), ErrorCode> {
    let limit = |time: Option<u64>| time.map_or(DEFAULT_TIMEOUT, Duration::from_nanos);
    let stream = tokio::time::timeout(limit(options.connect), destination.connect())
        .await
        .map_err(|_| ErrorCode::ConnectionTimeout)??;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(failed)?;
    // Its errors show in the response or its body.
    let connection = Job::start(connection).map_err(failed)?;
    let response = tokio::time::timeout(limit(options.first_byte), sender.send_request(request)).await;
    let (head, body) = response.map_err(|_| ErrorCode::ConnectionReadTimeout)?.map_err(failed)?.into_parts();
    let body = IncomingBody::new(body, Some(limit(options.between_bytes)), connection);
    Ok((head.status, Fields::received(&head.headers), body))
}

/// Sends a request, if it is granted and valid.
pub fn start(network: &Network, head: Head, body: Body, options: RequestOptions) -> Result<Exchange, ErrorCode> {
    let (destination, request) = prepare(network, head, body)?;
    Job::start(exchange(destination, request, options)).map(Arc::new).map_err(failed)
}
