//! The commands that look at a running `dev`, or steer it.

pub mod find;
pub mod logs;
mod offline;
pub mod status;
pub mod steer;
pub mod wait;

use std::time::Duration;

use jiff::SignedDuration;

use crate::api::Client;
use crate::error::{Code, Error, Result};

/// A `dev` that does not begin to answer within this is taken to be suspended.
const PATIENCE: Duration = Duration::from_secs(10);

async fn promptly<T>(dev: &Client, request: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| {
        let message = format!("`devloop dev` does not answer: {}", dev.record().describe());
        Error::of(Code::Timeout, message)
            .hint("if Ctrl-Z has suspended it, run `fg` in its terminal")
    };
    tokio::time::timeout(PATIENCE, request)
        .await
        .map_err(silent)?
}

/// A time such as `90s` or `1h30m`. A bare number counts seconds.
pub fn duration_or_zero(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|it| Duration::try_from_secs_f64(it).ok());
    let with_units = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    (seconds.or_else(with_units)).ok_or("expected a time such as 30s, 5m or 1h")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let found = duration_or_zero(text).ok().filter(|time| !time.is_zero());
    found.ok_or("expected a time above zero, such as 30s, 5m or 1h")
}
