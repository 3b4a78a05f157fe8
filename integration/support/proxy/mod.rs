//! A proxy on loopback between devloop and the real API server. It logs requests, adds the delay
//! of a distant cluster, and injects faults.

mod fault;
mod forward;
mod link;

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use base64::Engine;
use bytes::Bytes;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::crypto::CryptoProvider;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{Project, eventually};
pub use fault::Fault;
use forward::Upstream;
use link::{Link, RoundTrip};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    pub authorization: String,
    pub user_agent: String,
    pub body: Bytes,
    /// The real server's status and when it came. None if a fault stood in for it.
    pub answer: Option<(u16, Instant)>,
    in_flight: bool,
}

impl Request {
    /// Whether it asks to change the cluster.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.query.contains("dryRun")
    }

    pub fn is_watch(&self) -> bool {
        self.query.contains("watch=true") || self.query.contains("watch=1")
    }

    pub fn status(&self) -> Option<u16> {
        self.answer.map(|(status, _)| status)
    }

    pub fn mentions(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

pub struct Proxy {
    shared: Arc<Shared>,
    runtime: Option<tokio::runtime::Runtime>,
}

struct Shared {
    upstream: Upstream,
    log: Mutex<Vec<Request>>,
    rule: Mutex<Rule>,
    round_trip: RoundTrip,
    links: Mutex<Vec<Link>>,
    is_down: AtomicBool,
    prefix: OnceLock<&'static str>,
}

impl Project {
    /// From now on devloop reaches the cluster through a proxy. `kubectl` still goes direct.
    pub fn proxy(&self) -> Proxy {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let (acceptor, certificate) = self_signed();
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listener = listener.unwrap();
        let shared = Arc::new(Shared {
            upstream: runtime.block_on(Upstream::new(&self.kubeconfig())),
            log: Mutex::default(),
            rule: Mutex::new(Box::new(|_| None)),
            round_trip: RoundTrip::default(),
            links: Mutex::default(),
            is_down: AtomicBool::new(false),
            prefix: OnceLock::new(),
        });
        self.edit_kubeconfig(|settings| {
            settings["clusters"][0]["cluster"] = json!({
                "server": format!("https://{}", listener.local_addr().unwrap()),
                "certificate-authority-data":
                    base64::engine::general_purpose::STANDARD.encode(certificate),
            });
        });
        let serving = shared.clone();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                if !serving.is_down.load(Ordering::SeqCst) {
                    tokio::spawn(serve(serving.clone(), acceptor.clone(), socket));
                }
            }
        });
        Proxy {
            shared,
            runtime: Some(runtime),
        }
    }
}

impl Proxy {
    /// Delays each byte by half of this, and the opening of a connection by all of it.
    pub fn set_round_trip(&self, round_trip: Duration) {
        *self.shared.round_trip.lock().unwrap() = round_trip;
    }

    /// Asks `rule` about each request from now on, in place of the last rule.
    pub fn inject(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// Takes this off the start of each path, as a gateway to several clusters does.
    pub fn serve_below(&self, prefix: &'static str) {
        self.shared.prefix.set(prefix).unwrap();
    }

    pub fn heal(&self) {
        self.inject(|_| None);
        self.shared.is_down.store(false, Ordering::SeqCst);
    }

    /// Closes every connection, and each new one until [`Self::heal`].
    pub fn go_down(&self) {
        self.shared.is_down.store(true, Ordering::SeqCst);
        self.cut_connections();
    }

    pub fn cut_connections(&self) {
        self.shared.links.lock().unwrap().iter().for_each(Link::cut);
    }

    /// The open connections stay open but carry nothing more, as after a laptop's sleep.
    pub fn freeze_connections(&self) {
        let links = self.shared.links.lock().unwrap();
        links.iter().for_each(Link::freeze);
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().clone()
    }

    pub fn request_count(&self) -> usize {
        self.shared.log.lock().unwrap().len()
    }

    /// The requests after the first `count`.
    pub fn requests_after(&self, count: usize) -> Vec<Request> {
        self.shared.log.lock().unwrap()[count..].to_vec()
    }

    /// Waits until the server has answered all that was passed on, even for a client now dead.
    pub fn drain(&self) {
        eventually("the proxy to drain", || {
            let log = self.shared.log.lock().unwrap();
            !log.iter().any(|request| request.in_flight)
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn serve(shared: Arc<Shared>, acceptor: TlsAcceptor, socket: TcpStream) {
    let (link, stream) = Link::over(socket, shared.round_trip.clone());
    shared.links.lock().unwrap().push(link.clone());
    let Ok(stream) = acceptor.accept(stream).await else {
        return;
    };
    let service = hyper::service::service_fn(move |request| {
        forward::handle(shared.clone(), link.clone(), request)
    });
    let mut server = auto::Builder::new(TokioExecutor::new());
    // As the API server allows.
    server.http2().max_concurrent_streams(100);
    let connection = server.serve_connection_with_upgrades(TokioIo::new(stream), service);
    let _ = connection.await;
}

/// TLS for a server on 127.0.0.1, and its certificate.
pub fn self_signed() -> (TlsAcceptor, String) {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = pair.signing_key.serialize_der().try_into().unwrap();
    let mut config = rustls::ServerConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![pair.cert.der().clone()], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    (Arc::new(config).into(), pair.cert.pem())
}

/// Also makes it the default, which `kube` needs.
fn cryptography() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "the same provider as devloop's own")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().unwrap().clone()
}
