//! Carries requests: short ones share one HTTP/2 connection, and each stream gets its own.
//!
//! WebSockets cannot run over HTTP/2, and watches and logs would use up its hundred streams.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::Connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::{BoxError, ServiceExt};

use super::proxy::{self, Dialer, WebProxy};
use super::tls;
use crate::error::{Error, Result, with_causes};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// A connection that is this quiet while requests wait is pinged, and dropped if still quiet.
const PING_AFTER: Duration = Duration::from_secs(3);
const PING_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Transport {
    either_version: HttpsConnector<Dialer>,
    shared: Arc<Mutex<Shared>>,
    http1: Client<HttpsConnector<Dialer>, Body>,
    web_proxy: Option<WebProxy>,
    may_use_http2: bool,
}

enum Shared {
    Closed,
    Open(http2::SendRequest<Body>),
    /// Requests that queued behind a failed attempt fail with it, not one after another.
    Failed {
        when: Instant,
        cause: String,
    },
    Http1Only,
}

impl Transport {
    pub fn new(config: &kube::Config) -> Result<Self> {
        let tls = tls::settings(config)?;
        let server_name = config
            .tls_server_name
            .clone()
            .map(TryInto::try_into)
            .transpose();
        let server_name =
            server_name.map_err(|_| Error::new("`tls-server-name` is no host name"))?;
        let builder = || {
            let builder = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http();
            match server_name.clone() {
                Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
                None => builder,
            }
        };
        let http1 = |dialer| builder().enable_http1().wrap_connector(dialer);
        let proxy::Route { dialer, web_proxy } = proxy::route(config.proxy_url.clone(), http1)?;
        Ok(Self {
            either_version: builder()
                .enable_all_versions()
                .wrap_connector(dialer.clone()),
            shared: Arc::new(Mutex::new(Shared::Closed)),
            http1: Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(http1(dialer)),
            web_proxy,
            // kubectl's switch for gateways that break HTTP/2.
            may_use_http2: std::env::var_os("DISABLE_HTTP2").is_none_or(|it| it.is_empty()),
        })
    }

    pub async fn send(self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let is_secure = request.uri().scheme_str() == Some("https");
        if !is_secure
            && !request.headers().contains_key(http::header::UPGRADE)
            && let Some(proxy) = self.web_proxy.clone()
        {
            return proxy.forward(request).await;
        }
        if is_secure
            && self.may_use_http2
            && !is_stream(&request)
            && let Some(mut connection) = self.shared_connection(request.uri()).await?
        {
            return Ok(connection.send_request(request).await?);
        }
        Ok(self.http1.request(request).await?)
    }

    /// Makes the next request open a new connection.
    pub async fn hang_up(&self) {
        *self.shared.lock().await = Shared::Closed;
    }

    async fn shared_connection(
        &self,
        server: &Uri,
    ) -> Result<Option<http2::SendRequest<Body>>, BoxError> {
        let asked = Instant::now();
        let mut shared = self.shared.lock().await;
        match &*shared {
            Shared::Open(connection) if !connection.is_closed() => {
                return Ok(Some(connection.clone()));
            }
            Shared::Http1Only => return Ok(None),
            Shared::Failed { when, cause } if *when >= asked => return Err(cause.clone().into()),
            _ => {}
        }
        let opened = tokio::time::timeout(CONNECT_LIMIT, self.open(server)).await;
        let opened = opened
            .unwrap_or_else(|_| Err(format!("no connection within {CONNECT_LIMIT:?}").into()));
        *shared = match &opened {
            Ok(Some(connection)) => Shared::Open(connection.clone()),
            Ok(None) => Shared::Http1Only,
            Err(error) => Shared::Failed {
                when: Instant::now(),
                cause: with_causes(&**error),
            },
        };
        opened
    }

    async fn open(&self, server: &Uri) -> Result<Option<http2::SendRequest<Body>>, BoxError> {
        let socket = self
            .either_version
            .clone()
            .oneshot(server.clone())
            .boxed()
            .await?;

        if !socket.connected().is_negotiated_h2() {
            return Ok(None);
        }
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_LIMIT)
            .handshake(socket)
            .boxed()
            .await?;
        tokio::spawn(connection);
        Ok(Some(sender))
    }
}

fn is_stream(request: &Request<Body>) -> bool {
    let mut parameters = request.uri().query().unwrap_or_default().split('&');
    request.headers().contains_key(http::header::UPGRADE)
        || parameters.any(|parameter| matches!(parameter, "watch=true" | "watch=1" | "follow=true"))
}
