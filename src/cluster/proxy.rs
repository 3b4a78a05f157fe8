//! Opens a TCP connection to the API server, directly or through a proxy.

use std::time::Duration;

use base64::Engine;
use futures::FutureExt;
use http::{HeaderValue, Request, Response, Uri, header};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use kube::client::Body;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

use super::address::{host_and_port, login};
use crate::error::{Error, Result};

pub trait Socket: Read + Write + Connection + Send + Unpin {}
impl<T: Read + Write + Connection + Send + Unpin> Socket for T {}

impl Connection for Box<dyn Socket + '_> {
    fn connected(&self) -> Connected {
        (**self).connected()
    }
}

pub type Dialer = BoxCloneSyncService<Uri, Box<dyn Socket>, std::io::Error>;

/// How to get to the server.
#[derive(Clone)]
pub struct Route {
    /// Gives a connection to the server itself, which is a tunnel if there is a proxy.
    pub dialer: Dialer,
    pub web_proxy: Option<WebProxy>,
}

/// An HTTP or HTTPS proxy.
#[derive(Clone)]
pub struct WebProxy {
    url: Uri,
    dialer: Dialer,
    authorization: Option<HeaderValue>,
}

/// `secure` adds TLS to a connection. Like kubectl, an HTTPS proxy gets the cluster's TLS settings.
pub fn route(
    proxy: Option<Uri>,
    secure: impl FnOnce(Dialer) -> HttpsConnector<Dialer>,
) -> Result<Route> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Without it, Nagle's algorithm adds about 40 ms to every HTTP/2 request.
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let mut route = Route {
        dialer: boxed(tcp),
        web_proxy: None,
    };
    let Some(url) = proxy else {
        return Ok(route);
    };
    match url.scheme_str().unwrap_or_default() {
        "socks5" | "socks5h" => route.dialer = socks(url, route.dialer),
        "http" | "https" => {
            let proxy = WebProxy::new(url, boxed(secure(route.dialer)));
            route.dialer = proxy.tunnel();
            route.web_proxy = Some(proxy);
        }
        scheme => {
            return Err(Error::new(format!("a `{scheme}` proxy cannot be used"))
                .hint("use an http, https or socks5 proxy"));
        }
    }
    Ok(route)
}

fn socks(url: Uri, tcp: Dialer) -> Dialer {
    let (host, port) = (url.host().unwrap_or_default(), url.port_u16());
    let with_port = format!("socks5://{host}:{}", port.unwrap_or(1080)).parse();
    let proxy = SocksV5::new(with_port.unwrap_or_default(), tcp);
    match login(&url) {
        Some((user, password)) => boxed(proxy.with_auth(user, password)),
        None => boxed(proxy),
    }
}

impl WebProxy {
    fn new(url: Uri, dialer: Dialer) -> Self {
        let authorization = login(&url).and_then(|(user, password)| {
            let encoded =
                base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
            HeaderValue::try_from(format!("Basic {encoded}")).ok()
        });
        Self {
            url,
            dialer,
            authorization,
        }
    }

    fn tunnel(&self) -> Dialer {
        let tunnel = Tunnel::new(self.url.clone(), self.dialer.clone());
        match self.authorization.clone() {
            Some(header) => boxed(tunnel.with_auth(header)),
            None => boxed(tunnel),
        }
    }

    /// Asks the proxy to pass on a request for an `http` server: many allow tunnels only for TLS.
    pub async fn forward(self, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let host = HeaderValue::try_from(host_and_port(request.uri()))?;
        request.headers_mut().insert(header::HOST, host);
        if let Some(login) = self.authorization {
            (request.headers_mut()).insert(header::PROXY_AUTHORIZATION, login);
        }
        let socket = self.dialer.oneshot(self.url).boxed().await?;
        let (mut sender, connection) = http1::handshake(socket).boxed().await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }
}

fn boxed<S>(service: S) -> Dialer
where
    S: Service<Uri, Response: Socket + 'static, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static,
{
    BoxCloneSyncService::new(
        service
            .map_response(|socket| Box::new(socket) as Box<dyn Socket>)
            .map_err(std::io::Error::other),
    )
}
