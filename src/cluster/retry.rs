//! Sends a request until it gets a real answer, and never for long.
//!
//! A request may be repeated after it took effect, so every write must be safe to send twice.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Cluster, Refusal, Reply, Request, request};
use crate::error::{Error, with_causes};

/// The server gives a write 34 seconds, admission webhooks included.
const ANSWER_LIMIT: Duration = Duration::from_secs(35);
const FIRST_ANSWER_LIMIT: Duration = Duration::from_secs(10);
/// Long enough for an API server to restart.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(45);
const FAULT_PATIENCE: Duration = Duration::from_secs(5);
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Cluster {
    pub async fn send(&self, request: &Request) -> Result<Reply, Refusal> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(40);
        loop {
            let refusal = match self.send_once(request).await {
                Ok(reply) => return Ok(reply),
                Err(refusal) => refusal,
            };
            let wait = refusal
                .retry_after
                .unwrap_or_default()
                .max(pause.mul_f32(0.5 + fastrand::f32()));
            if started.elapsed().saturating_add(wait) > self.patience_with(&refusal) {
                return Err(refusal);
            }
            tracing::info!(
                "{} {}: status {}; trying again",
                request.method,
                request.uri,
                refusal.code
            );
            sleep(wait).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn has_answered(&self) -> bool {
        self.session.has_answered.load(Ordering::Relaxed)
    }

    fn patience_with(&self, refusal: &Refusal) -> Duration {
        match refusal.code {
            _ if refusal.local.is_some() || refusal.blames_the_object() => Duration::ZERO,
            0 if !self.has_answered() => FIRST_CONTACT_PATIENCE,
            0 | 429 => OUTAGE_PATIENCE,
            500.. if refusal.retry_after.is_some() => OUTAGE_PATIENCE,
            500 | 502..=504 => FAULT_PATIENCE,
            _ => Duration::ZERO,
        }
    }

    async fn send_once(&self, request: &Request) -> Result<Reply, Refusal> {
        let limit = if self.has_answered() {
            ANSWER_LIMIT
        } else {
            FIRST_ANSWER_LIMIT
        };
        let exchange = async {
            let (head, body) = self.session.send(request.to_http()?).await?.into_parts();
            Ok::<_, tower::BoxError>((head, body.collect_bytes().await?))
        };
        let (head, body) = match timeout(limit, exchange).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => {
                let local = error.downcast_ref::<Error>().cloned();
                return Err(Refusal {
                    local,
                    ..self.unreachable(&with_causes(&*error))
                });
            }
            Err(_) => {
                self.session.hang_up().await;
                return Err(self.unreachable(&format!("no answer within {limit:?}")));
            }
        };
        self.session.has_answered.store(true, Ordering::Relaxed);
        tracing::debug!(
            "{} {} {}",
            request.method,
            request.uri,
            head.status.as_u16()
        );
        if !head.status.is_success() {
            return Err(Refusal::from_response(&head, &body));
        }
        Ok(Reply {
            created: head.status == http::StatusCode::CREATED,
            body: serde_json::from_slice(&body)
                .map_err(|_| self.unreachable("its answer is not JSON"))?,
            warnings: request::warnings(&head.headers),
        })
    }

    fn unreachable(&self, cause: &str) -> Refusal {
        let (context, server) = (&self.session.context, self.session.server());
        Refusal::no_answer(format!(
            "cannot reach the cluster of context `{context}` at {server}: {cause}"
        ))
    }
}
