//! The endpoints that the API server calls on a node, on loopback.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::{Result, Shared, logs, streams};

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

pub struct Query(Vec<(String, String)>);

impl Query {
    fn of(request: &Request<Incoming>) -> Self {
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(&text.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned()
        };
        let pairs = request
            .uri()
            .query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        Self(
            pairs
                .map(|(name, value)| (decode(name), decode(value)))
                .collect(),
        )
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |pair| pair.0 == name)
            .map(|pair| &*pair.1)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn is_on(&self, name: &str) -> bool {
        matches!(self.get(name), Some("1" | "true"))
    }
}

/// Serves in the background, and gives the port.
pub async fn start(node: Arc<Shared>) -> Result<u16> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der())?;
    let provider = CryptoProvider::get_default().ok_or("no TLS provider")?;
    let settings = rustls::ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    let tls = TlsAcceptor::from(Arc::new(
        settings.with_single_cert(vec![identity.cert.der().clone()], key)?,
    ));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (node, tls) = (node.clone(), tls.clone());
            let service = hyper::service::service_fn(move |request| answer(node.clone(), request));
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                let stream = TokioIo::new(tls.accept(stream).await?);
                Result::Ok(
                    http1::Builder::new()
                        .serve_connection(stream, service)
                        .with_upgrades()
                        .await?,
                )
            });
        }
    });
    Ok(port)
}

async fn answer(node: Arc<Shared>, request: Request<Incoming>) -> Result<Reply> {
    let (path, query) = (request.uri().path().to_owned(), Query::of(&request));
    let parts: Vec<_> = path.split('/').skip(1).collect();
    let pod = parts
        .get(1)
        .zip(parts.get(2))
        .and_then(|(namespace, name)| node.pod(namespace, name));
    let reply = match (&parts[..], pod) {
        (["containerLogs", _, _, container], Some(pod)) => {
            logs::serve(&pod, container, &query).await
        }
        (["exec", _, _, container], Some(pod)) => streams::exec(&pod, container, &query, request),
        (["portForward", _, _], Some(pod)) => streams::port_forward(pod, &query, request),
        _ => return Ok(plain(StatusCode::NOT_FOUND, "pod does not exist".into())),
    };
    Ok(reply.unwrap_or_else(|error| plain(StatusCode::BAD_REQUEST, error.to_string())))
}

pub fn plain(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Full::from(text).boxed_unsync());
    *reply.status_mut() = status;
    reply
}
