//! Signs requests, and gets new credentials when the old ones expire or are refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode, Uri, header};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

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
    current: Mutex<Current>,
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
            current: Mutex::new(Current {
                login,
                failure: None,
            }),
        })
    }

    /// Whether the server has ever answered: if so, a lost connection is worth waiting out.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// The server's host and port and the proxy's, without any password in their URLs.
    pub fn route(&self) -> String {
        let address = |url: &Uri| {
            let authority = url.authority().map_or("", |authority| authority.as_str());
            authority.rsplit('@').next().unwrap_or_default().to_owned()
        };
        let server = address(&self.config.cluster_url);
        match &self.config.proxy_url {
            Some(proxy) => format!("{server} through the proxy {}", address(proxy)),
            None => server,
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

    async fn send_as(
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
        let Current { login, failure } = &mut *self.current.lock().await;
        let has_expired = login
            .expires
            .is_some_and(|expires| expires <= Timestamp::now());
        if has_expired || refused.is_some_and(|refused| Arc::ptr_eq(refused, login)) {
            if let Some((_, error)) = failure.as_ref().filter(|(when, _)| *when >= asked) {
                return Err(error.clone());
            }
            let renewed = Login::new(self.config.clone()).await;
            *login =
                renewed.inspect_err(|error| *failure = Some((Instant::now(), error.clone())))?;
        }
        Ok(login.clone())
    }
}

impl Login {
    async fn new(mut config: kube::Config) -> Result<Arc<Self>> {
        let fixed = tokio::task::spawn_blocking(|| {
            credentials::fix(&mut config.auth_info).map(|expires| (config, expires))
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
