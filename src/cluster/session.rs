//! Signs requests, and gets new credentials when the old ones expire or are refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode, header};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::address::host_and_port;
use super::credentials;
use super::transport::Transport;
use crate::error::{Error, Result, with_causes};

const USER_AGENT: &str = concat!("devloop/", env!("CARGO_PKG_VERSION"));

/// The server gives a write 34 seconds, admission webhooks included.
pub const ANSWER_LIMIT: Duration = Duration::from_secs(35);
const FIRST_ANSWER_LIMIT: Duration = Duration::from_secs(10);

pub struct Session {
    config: kube::Config,
    pub context: String,
    has_answered: AtomicBool,
    current: Arc<Mutex<Current>>,
}

struct Current {
    login: Arc<Login>,
    /// Requests that queued behind a failed renewal fail with it, so a plugin is not run for each.
    failure: Option<(Instant, Error)>,
}

/// A client with fixed credentials. A new certificate needs a new connection, so it owns one.
struct Login {
    client: kube::Client,
    transport: Transport,
    expires: Option<Timestamp>,
}

impl Session {
    pub async fn open(config: kube::Config, context: &str) -> Result<Self> {
        let login = Login::new(config.clone()).await?;
        Ok(Self {
            config,
            context: context.into(),
            has_answered: AtomicBool::new(false),
            current: Arc::new(Mutex::new(Current {
                login,
                failure: None,
            })),
        })
    }

    /// Whether the server has ever answered: if so, a lost connection is worth waiting out.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// The server's host and port and the proxy's, without any password in their URLs.
    pub fn route(&self) -> String {
        let server = host_and_port(&self.config.cluster_url);
        match &self.config.proxy_url {
            Some(proxy) => format!("{server} through the proxy {}", host_and_port(proxy)),
            None => server.to_owned(),
        }
    }

    /// Waits a limited time for the reply to begin. Time spent logging in does not count.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (mut head, body) = request.into_parts();
        head.headers
            .insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        let copy = body
            .try_clone()
            .filter(|_| credentials::can_be_renewed(&self.config.auth_info));
        let copy = copy.map(|body| Request::from_parts(head.clone(), body));
        let login = self.login(None).await?;
        let response = self
            .send_as(&login, Request::from_parts(head, body))
            .await?;
        match copy {
            Some(copy) if response.status() == StatusCode::UNAUTHORIZED => {
                self.send_as(&*self.login(Some(&login)).await?, copy).await
            }
            _ => Ok(response),
        }
    }

    /// An aggregated API checks credentials itself. If it alone refuses them, a new login would
    /// not help, so it counts as down.
    async fn send_as(
        &self,
        login: &Login,
        request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        let path = request.uri().path().strip_prefix("/apis/");
        let group = path.and_then(|path| path.split('/').next());
        let group = group.filter(|it| it.contains('.')).map(str::to_owned);
        let response = self.send_in_time(login, request).await?;
        let Some(group) = group.filter(|_| response.status() == StatusCode::UNAUTHORIZED) else {
            return Ok(response);
        };
        let core = Request::get("/api").header(header::USER_AGENT, USER_AGENT);
        let core = self.send_in_time(login, core.body(Body::empty())?).await?;
        if !core.status().is_success() {
            return Ok(response);
        }
        let message = format!("{group} answers 401 to credentials that the cluster accepts");
        let status = serde_json::json!({"code": 503, "message": message}).to_string();
        let down = Response::builder().status(StatusCode::SERVICE_UNAVAILABLE);
        Ok(down.body(status.into_bytes().into())?)
    }

    async fn send_in_time(
        &self,
        login: &Login,
        request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        let limit = if self.has_answered() {
            ANSWER_LIMIT
        } else {
            FIRST_ANSWER_LIMIT
        };
        let Ok(response) = timeout(limit, login.send(request)).await else {
            login.transport.hang_up().await;
            return Err(format!("no answer within {limit:?}").into());
        };
        self.has_answered
            .fetch_or(response.is_ok(), Ordering::Relaxed);
        response
    }

    async fn login(&self, refused: Option<&Arc<Login>>) -> Result<Arc<Login>> {
        let asked = Instant::now();
        let mut current = self.current.clone().lock_owned().await;
        let has_expired = (current.login.expires).is_some_and(|at| at <= Timestamp::now());
        if !has_expired && !refused.is_some_and(|refused| Arc::ptr_eq(refused, &current.login)) {
            return Ok(current.login.clone());
        }
        if let Some((_, error)) = current.failure.as_ref().filter(|(when, _)| *when >= asked) {
            return Err(error.clone());
        }
        // A login in a browser may take minutes. In a task of its own, it outlives a caller that
        // gives up, and later callers wait for it.
        let config = self.config.clone();
        let renewal = tokio::spawn(async move {
            let renewed = Login::new(config).await;
            match &renewed {
                Ok(login) => current.login = login.clone(),
                Err(error) => current.failure = Some((Instant::now(), error.clone())),
            }
            renewed
        });
        renewal
            .await
            .map_err(|error| Error::new(error.to_string()))?
    }
}

impl Login {
    async fn new(mut config: kube::Config) -> Result<Arc<Self>> {
        let fixed = tokio::task::spawn_blocking(|| {
            credentials::fix(&mut config).map(|expires| (config, expires))
        });
        let (config, expires) = fixed
            .await
            .map_err(|error| Error::new(error.to_string()))??;
        let unusable =
            |error: kube::Error| Error::new(format!("cannot use the kubeconfig's user: {error}"));
        let transport = Transport::new(&config)?;
        let carrier = transport.clone();
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(DecompressionLayer::new().gzip(!config.disable_compression))
            .option_layer(config.auth_layer().map_err(unusable)?)
            .layer(config.extra_headers_layer().map_err(unusable)?)
            .service_fn(move |request| carrier.clone().send(request));
        // A plugin that hands out expired tokens must not be run for every request.
        let soonest = Timestamp::now() + Duration::from_secs(1);
        let expires = expires.map(|expires| expires.max(soonest));
        Ok(Arc::new(Self {
            client: kube::Client::new(service, "default"),
            transport,
            expires,
        }))
    }

    async fn send(&self, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        self.client
            .send(request)
            .await
            .map_err(|error| match error {
                kube::Error::Service(cause) => with_causes(&*cause).into(),
                kube::Error::HyperError(cause) => with_causes(&cause).into(),
                other => other.into(),
            })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_login_outlives_the_callers_that_give_up_on_it() {
        crate::cluster::install_cryptography();
        let calls = tempfile::NamedTempFile::new().unwrap();
        let script = r#"echo >>"$0"; echo '{"status": {"token": "a"}}'"#;
        let plugin = json!({"command": "sh", "args": ["-c", script, calls.path()]});
        let mut config = kube::Config::new("https://127.0.0.1:1".parse().unwrap());
        config.accept_invalid_certs = true;
        config.auth_info.exec = Some(serde_json::from_value(plugin).unwrap());
        let session = Session::open(config, "test").await.unwrap();
        let refused = session.login(None).await.unwrap();

        for _ in 0..3 {
            assert!(session.login(Some(&refused)).now_or_never().is_none());
        }
        let renewed = session.login(None).await.unwrap();
        assert!(!Arc::ptr_eq(&refused, &renewed));
        assert_eq!(fs_err::read(calls.path()).unwrap(), b"\n\n");
    }
}
