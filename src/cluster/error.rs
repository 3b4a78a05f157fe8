//! Why a request did not succeed.

use std::time::Duration;

use serde_json::Value;

use super::Reason;
use crate::error::{Code, Error, with_causes};

/// The one error type of the Kubernetes client.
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
    pub fn with_status(code: u16, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn no_answer(message: impl Into<String>) -> Self {
        Self::with_status(0, message)
    }

    pub fn timed_out() -> Self {
        Self::no_answer("the cluster did not answer in time")
    }

    /// For a connection that broke, or an answer that cannot be read.
    pub(super) fn broken(error: impl std::error::Error + 'static) -> Self {
        Self::no_answer(with_causes(&error))
    }

    /// Marks the error as one that a retry cannot fix.
    pub(super) fn with_no_retry(mut self, hint: &str) -> Self {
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

    /// Whether every other request would fail too.
    pub fn is_outage(&self) -> bool {
        matches!(self.code, 0 | 401)
    }

    /// Whether a watch or a read of logs would be refused again.
    pub fn is_permanent(&self) -> bool {
        matches!(self.code, 403..=405)
    }

    /// The code for an error that this refusal causes.
    pub fn error_code(&self) -> Code {
        match self.code {
            0 => Code::Unreachable,
            401 => Code::Unauthorized,
            403 if self.reason() == Reason::AccessDenied => Code::Forbidden,
            400..=428 => Code::Rejected,
            _ if self.blames_the_object() => Code::Rejected,
            _ => Code::Failed,
        }
    }
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::with_status(status.code, status.message),
            other => Self::broken(other),
        }
    }
}

impl From<ApiError> for Error {
    fn from(api_error: ApiError) -> Self {
        let code = api_error.error_code();
        let error = api_error
            .local
            .unwrap_or_else(|| Self::new(api_error.message))
            .with_code(code);
        match api_error.code {
            0 => error
                .hint("check that the cluster is running, or choose another with --kube-context"),
            401 => error
                .about("the cluster refused your credentials")
                .hint("log in to the cluster again"),
            _ => error,
        }
    }
}
