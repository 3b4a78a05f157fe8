//! Passes one request to the real server, unless a fault takes its place.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::{Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::ConfigExt;
use kube::config::{Config, Kubeconfig};

use super::link::Link;
use super::{Fault, Request, Shared, fault};

type Failure = Box<dyn Error + Send + Sync>;
type Https = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

pub struct Upstream {
    server: Uri,
    requests: Https,
    /// HTTP/1.1, for exec and port-forward.
    upgrades: Https,
}

impl Upstream {
    pub async fn new(kubeconfig: &Path) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        let config = config.unwrap();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = || {
            let tls = config.rustls_client_config().unwrap();
            HttpsConnectorBuilder::new()
                .with_tls_config(tls)
                .https_only()
        };
        let client = Client::builder(TokioExecutor::new());
        Self {
            requests: client.build(tls().enable_http2().wrap_connector(tcp.clone())),
            upgrades: client.build(tls().enable_http1().wrap_connector(tcp)),
            server: config.cluster_url.clone(),
        }
    }

    async fn send(
        &self,
        mut request: http::Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, Failure> {
        let mut target = self.server.clone().into_parts();
        target.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(target)?;
        *request.version_mut() = http::Version::HTTP_11;
        request.headers_mut().remove(header::HOST);
        let is_upgrade = request.headers().contains_key(header::UPGRADE);
        let client = if is_upgrade {
            &self.upgrades
        } else {
            &self.requests
        };
        Ok(client.request(request).await?)
    }
}

pub async fn handle(
    shared: Arc<Shared>,
    link: Link,
    mut request: http::Request<Incoming>,
) -> Result<Response<Either<Incoming, Full<Bytes>>>, Failure> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let (index, fault) = admit(&shared, &head, body.clone());
    if let (Some(prefix), Some(target)) = (shared.prefix.get(), head.uri.path_and_query()) {
        head.uri = target.as_str().trim_start_matches(prefix).parse()?;
    }
    let made_up = |response: Response<Bytes>| Ok(response.map(|b| Either::Right(Full::new(b))));
    match fault {
        Some(Fault::Refuse(code)) => return made_up(fault::refusal(code)),
        Some(Fault::Answer(code, body)) => return made_up(fault::answer(code, body)),
        Some(Fault::ExpireWatch) => return made_up(fault::expired_watch()),
        Some(Fault::Drop) => link.cut(),
        Some(Fault::Stall) => link.freeze(),
        Some(Fault::LoseReply) | None => {
            let request = http::Request::from_parts(head, Full::new(body));
            // A task of its own, so that it reaches the server even if the client dies now.
            let mut response = tokio::spawn(pass_on(shared, index, request)).await??;
            if fault.is_none() {
                if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                    tokio::spawn(tunnel(upgrade, hyper::upgrade::on(&mut response)));
                }
                return Ok(response.map(Either::Left));
            }
            link.cut();
        }
    }
    std::future::pending().await
}

/// Logs the request and asks the rule about it.
fn admit(shared: &Shared, head: &http::request::Parts, body: Bytes) -> (usize, Option<Fault>) {
    let text_of = |name| {
        let value = head.headers.get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default().to_owned()
    };
    let mut request = Request {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        authorization: text_of(header::AUTHORIZATION),
        user_agent: text_of(header::USER_AGENT),
        body,
        answer: None,
        in_flight: false,
    };
    let mut log = shared.log.lock().unwrap();
    let fault = shared.rule.lock().unwrap()(&request);
    request.in_flight = matches!(fault, None | Some(Fault::LoseReply));
    log.push(request);
    (log.len() - 1, fault)
}

async fn pass_on(
    shared: Arc<Shared>,
    index: usize,
    request: http::Request<Full<Bytes>>,
) -> Result<Response<Incoming>, Failure> {
    let response = shared.upstream.send(request).await;
    let status = response.as_ref().ok().map(|it| it.status().as_u16());
    let logged = &mut shared.log.lock().unwrap()[index];
    logged.answer = status.map(|status| (status, Instant::now()));
    logged.in_flight = false;
    response
}

async fn tunnel(client: OnUpgrade, server: OnUpgrade) {
    if let Ok((client, server)) = tokio::try_join!(client, server) {
        let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    }
}
