//! Why a request did not succeed.

use std::time::Duration;

use serde_json::Value;

use crate::error::Error;

#[derive(Debug, Clone, Default)]
pub struct ApiError {
    /// The HTTP status, or 0 where no answer came.
    pub code: u16,
    pub message: String,
    pub causes: Vec<Cause>,
    pub(super) retry_after: Option<Duration>,
    /// Set when devloop itself could not send the request.
    pub(super) local: Option<Error>,
}

#[derive(Debug, Clone)]
pub struct Cause {
    pub reason: String,
    pub field: String,
}

impl ApiError {
    pub fn no_answer(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }

    /// Marks it as one that trying again cannot mend.
    pub(super) fn for_good(mut self, hint: &str) -> Self {
        self.local = Some(Error::new(&self.message).hint(hint));
        self
    }

    /// Reads a `Status`, or the plain text that a proxy or an unknown path gives.
    pub(super) fn from_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let message = status["message"]
            .as_str()
            .map(str::to_owned)
            .unwrap_or_else(|| {
                let start: String = String::from_utf8_lossy(body)
                    .trim()
                    .chars()
                    .take(200)
                    .collect();
                format!("the server answered {} {start}", head.status)
                    .trim_end()
                    .to_owned()
            });
        let causes = status["details"]["causes"].as_array().into_iter().flatten();
        let retry_after = head.headers.get(http::header::RETRY_AFTER);
        Self {
            code: head.status.as_u16(),
            message,
            causes: causes
                .map(|cause| Cause {
                    reason: text(&cause["reason"]),
                    field: text(&cause["field"]),
                })
                .collect(),
            retry_after: retry_after
                .and_then(|value| value.to_str().ok()?.parse().ok())
                .map(Duration::from_secs),
            local: None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    pub fn is_invalid(&self) -> bool {
        self.code == 422
    }

    /// Whether no other request would fare better.
    pub fn is_outage(&self) -> bool {
        matches!(self.code, 0 | 401)
    }

    /// The server gives many faults no reason code, so only its words tell them apart.
    pub fn says(&self, words: &str) -> bool {
        self.message.contains(words)
    }

    /// A 500 that is about the object sent, and so would come again.
    pub fn blames_the_object(&self) -> bool {
        const WORDS: [&str; 8] = [
            "failed to create typed",
            "failed to create manager",
            "duplicate entries",
            "resourceVersion should not be set",
            "invalid group/version",
            "failed calling webhook",
            "too large",
            "larger than max",
        ];
        self.code == 500 && WORDS.iter().any(|words| self.says(words))
    }
}

impl From<ApiError> for Error {
    fn from(refusal: ApiError) -> Self {
        let error = refusal.local.unwrap_or_else(|| Self::new(refusal.message));
        match refusal.code {
            0 => error
                .hint("check that the cluster is running, or choose another with --kube-context"),
            401 => error
                .about("the cluster refused your credentials")
                .hint("log in to the cluster again"),
            _ => error,
        }
    }
}
