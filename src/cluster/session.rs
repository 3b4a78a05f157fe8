//! Signs requests, and gets new credentials when the old ones expire or are refused.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode, header};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use tokio::sync::Mutex;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::credentials;
use super::transport::Transport;
use crate::error::{Error, Result, with_causes};

const USER_AGENT: &str = concat!("devloop/", env!("CARGO_PKG_VERSION"));

pub struct Session {
    config: kube::Config,
    pub context: String,
    /// Whether the server has ever answered: if so, a lost connection is worth waiting out.
    pub has_answered: AtomicBool,
    login: Mutex<Arc<Login>>,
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
            login: Mutex::new(login),
        })
    }

    /// The host and port, without any password in the URL.
    pub fn server(&self) -> &str {
        let authority = self
            .config
            .cluster_url
            .authority()
            .map_or("", |authority| authority.as_str());
        authority.rsplit('@').next().unwrap_or_default()
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (mut head, body) = request.into_parts();
        head.headers
            .insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        let copy = body
            .try_clone()
            .filter(|_| credentials::can_be_renewed(&self.config.auth_info));
        let copy = copy.map(|body| Request::from_parts(head.clone(), body));
        let login = self.login(None).await?;
        let response = login.send(Request::from_parts(head, body)).await?;
        match copy {
            Some(copy) if response.status() == StatusCode::UNAUTHORIZED => {
                self.login(Some(&login)).await?.send(copy).await
            }
            _ => Ok(response),
        }
    }

    pub async fn hang_up(&self) {
        let login = self.login.lock().await.clone();
        login.transport.hang_up().await;
    }

    async fn login(&self, refused: Option<&Arc<Login>>) -> Result<Arc<Login>> {
        let mut login = self.login.lock().await;
        if refused.is_some_and(|refused| Arc::ptr_eq(refused, &login))
            || login
                .expires
                .is_some_and(|expires| expires <= Timestamp::now())
        {
            *login = Login::new(self.config.clone()).await?;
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
