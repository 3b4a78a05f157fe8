//! Opens a TCP connection to the API server, directly or through a proxy.

use std::time::Duration;

use base64::Engine;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

use crate::error::{Error, Result};

pub trait Socket: Read + Write + Connection + Send + Unpin {}
impl<T: Read + Write + Connection + Send + Unpin> Socket for T {}

impl Connection for Box<dyn Socket + '_> {
    fn connected(&self) -> Connected {
        (**self).connected()
    }
}

pub type Dialer = BoxCloneSyncService<Uri, Box<dyn Socket>, std::io::Error>;

pub fn dialer(proxy: Option<Uri>, tls: &rustls::ClientConfig) -> Result<Dialer> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Without it, Nagle's algorithm adds about 40 ms to every HTTP/2 request.
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let Some(proxy) = proxy.map(completed) else {
        return Ok(boxed(tcp));
    };
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => Ok(match login(&proxy) {
            Some((user, password)) => boxed(SocksV5::new(proxy, tcp).with_auth(user, password)),
            None => boxed(SocksV5::new(proxy, tcp)),
        }),
        Some("https") => {
            let secure = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_only();
            Ok(tunnel(
                proxy,
                boxed(secure.enable_http1().wrap_connector(tcp)),
            ))
        }
        Some("http") | None => Ok(tunnel(proxy, boxed(tcp))),
        Some(scheme) => Err(Error::new(format!("a `{scheme}` proxy cannot be used"))
            .hint("use an http, https or socks5 proxy")),
    }
}

/// Fills in what Go programs let users leave out: `http://`, and SOCKS's port.
fn completed(proxy: Uri) -> Uri {
    let Some(authority) = proxy.authority() else {
        return proxy;
    };
    let scheme = proxy.scheme_str().unwrap_or("http");
    let port = if scheme.starts_with("socks5") && authority.port().is_none() {
        ":1080"
    } else {
        ""
    };
    format!("{scheme}://{authority}{port}")
        .parse()
        .unwrap_or(proxy)
}

fn tunnel(proxy: Uri, to_proxy: Dialer) -> Dialer {
    let header = login(&proxy).and_then(|(user, password)| {
        let encoded =
            base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
        HeaderValue::try_from(format!("Basic {encoded}")).ok()
    });
    let tunnel = Tunnel::new(proxy, to_proxy);
    match header {
        Some(header) => boxed(tunnel.with_auth(header)),
        None => boxed(tunnel),
    }
}

fn login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    Some((decode(user), decode(password)))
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
