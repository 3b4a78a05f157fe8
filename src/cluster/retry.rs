//! Sends a request until it gets a real answer, and never for long.
//!
//! A request may be repeated after it took effect, so every write must be safe to send twice.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::response::Parts;
use kube::client::Body;
use tokio::time::{Instant, sleep, timeout};

use super::session::ANSWER_LIMIT;
use super::{ApiError, Cluster, Reply, Request, request, tls};
use crate::error::{Error, with_causes};
use crate::event::Reporter;

/// Long enough for an API server to restart.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(45);
const FAULT_PATIENCE: Duration = Duration::from_secs(5);
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The user is told of failures that last this long.
const NOTICEABLE: Duration = Duration::from_secs(2);

/// Tells the user once, however many requests are waiting.
#[derive(Default)]
pub struct Delays {
    reporter: OnceLock<Reporter>,
    announced: AtomicBool,
}

impl Cluster {
    /// From now on, a wait for a cluster that is down or busy is explained.
    #[must_use]
    pub fn reporting_to(self, reporter: &Reporter) -> Self {
        let _ = self.delays.reporter.set(reporter.clone());
        self
    }

    pub async fn send(&self, request: &Request) -> Result<Reply, ApiError> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(40);
        let mut last_down = None;
        loop {
            let api_error = match self.send_once(request).await {
                Ok(reply) => {
                    if started.elapsed() > NOTICEABLE {
                        self.delays.announced.store(false, Ordering::Relaxed);
                    }
                    return Ok(reply);
                }
                Err(api_error) => api_error,
            };
            let wait = api_error
                .retry_after
                .unwrap_or_default()
                .max(pause.mul_f32(0.5 + fastrand::f32()));
            let mut patience = self.patience_with(&api_error);
            // A server that has just started refuses everyone until its caches have filled.
            if let (401 | 403 | 500.., Some(down)) = (api_error.code, last_down) {
                let is_ready = self.is_ready().await;
                patience = if is_ready {
                    patience.max(down + FAULT_PATIENCE)
                } else {
                    OUTAGE_PATIENCE
                };
            }
            if started.elapsed().saturating_add(wait) > patience {
                return Err(self.without_secrets(request, api_error).await);
            }
            if started.elapsed() > NOTICEABLE && patience == OUTAGE_PATIENCE {
                last_down = (api_error.code != 429).then(|| started.elapsed());
                self.announce(&api_error);
            }
            tracing::info!(
                "{} {}: status {}; trying again",
                request.method,
                request.uri,
                api_error.code
            );
            sleep(wait).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Every user may ask, once the server has read its roles. A proxy may not know the path.
    async fn is_ready(&self) -> bool {
        let Ok(request) = Request::get("/readyz".into()).to_http() else {
            return true;
        };
        let answer = self.session.send(request).await;
        answer.is_ok_and(|answer| matches!(answer.status().as_u16(), 200 | 404))
    }

    fn announce(&self, api_error: &ApiError) {
        if let Some(reporter) = self.delays.reporter.get()
            && !self.delays.announced.swap(true, Ordering::Relaxed)
        {
            let seconds = OUTAGE_PATIENCE.as_secs();
            reporter.warn(
                Error::new(&api_error.message).note(format!("trying again for up to {seconds}s")),
            );
        }
    }

    fn patience_with(&self, api_error: &ApiError) -> Duration {
        match api_error.code {
            _ if api_error.local.is_some() || api_error.blames_the_object() => Duration::ZERO,
            0 if !self.session.has_answered() => FIRST_CONTACT_PATIENCE,
            0 | 429 => OUTAGE_PATIENCE,
            500.. if api_error.retry_after.is_some() => OUTAGE_PATIENCE,
            500 | 502..=504 => FAULT_PATIENCE,
            _ => Duration::ZERO,
        }
    }

    /// Sends the request once, and gives the start of a successful reply.
    pub(super) async fn open(&self, request: &Request) -> Result<(Parts, Body), ApiError> {
        request.check_path()?;
        let sent = self
            .session
            .send(request.to_http().map_err(ApiError::broken)?)
            .await;
        let (head, body) = sent.map_err(|error| self.unanswered(&*error))?.into_parts();
        tracing::debug!(
            "{} {} {}",
            request.method,
            request.uri,
            head.status.as_u16()
        );
        if head.status.is_success() {
            return Ok((head, body));
        }
        Err(ApiError::from_response(&head, &self.collect(body).await?))
    }

    pub(super) async fn collect(&self, body: Body) -> Result<Bytes, ApiError> {
        match timeout(ANSWER_LIMIT, body.collect_bytes()).await {
            Ok(bytes) => bytes.map_err(|error| self.unanswered(&error)),
            Err(_) => Err(self.unreachable("its answer stopped half way")),
        }
    }

    pub(super) async fn send_once(&self, request: &Request) -> Result<Reply, ApiError> {
        let (head, body) = self.open(request).await?;
        let body = self.collect(body).await?;
        let not_kubernetes = |_| {
            self.unreachable("its answer is not JSON")
                .with_no_retry("check the `server` address in the kubeconfig, and any proxy or login page in between")
        };
        Ok(Reply {
            created: head.status == http::StatusCode::CREATED,
            body: serde_json::from_slice(&body).map_err(not_kubernetes)?,
            warnings: request::warnings(&head.headers),
        })
    }

    fn unanswered(&self, error: &(dyn std::error::Error + 'static)) -> ApiError {
        let cause = with_causes(error);
        if let Some(own) = error.downcast_ref::<Error>() {
            ApiError {
                local: Some(own.clone()),
                ..ApiError::no_answer(cause)
            }
        } else if let Some(advice) = tls::advice(&cause) {
            self.unreachable(&cause).with_no_retry(advice)
        } else {
            self.unreachable(&cause)
        }
    }

    fn unreachable(&self, cause: &str) -> ApiError {
        let (context, route) = (&self.session.context, self.session.route());
        ApiError::no_answer(format!(
            "cannot reach the cluster of context `{context}` at {route}: {cause}"
        ))
    }
}
