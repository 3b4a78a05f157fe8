//! Downloads a file that is named by URL.

use std::time::Duration;

use crate::error::{Error, Result, with_causes};
use crate::location::Location;
use crate::text::{self, MAX_FILE_BYTES};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(120);

pub fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// The text, and a name for it that leaves out any password or token in the URL.
pub async fn text(url: &str) -> Result<(String, Location)> {
    let url = reqwest::Url::parse(url)
        .map_err(|error| Error::new(format!("this is not a valid URL: {error}")))?;
    let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let bytes = bytes(url).await;
    let bytes = bytes.map_err(|error| error.about(format!("cannot download {name}")))?;
    let name = Location::of_file(name);
    let text = text::decode(&bytes, &name)?;
    let name = name.with_text(&text);
    Ok((text, name))
}

async fn bytes(url: reqwest::Url) -> Result<Vec<u8>> {
    let failed = |error: reqwest::Error| Error::new(with_causes(&error.without_url()));
    let client = reqwest::Client::builder()
        .user_agent(concat!("devloop/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(TOTAL_TIMEOUT);
    let request = client.build().map_err(failed)?.get(url);
    let mut response = request.send().await.map_err(failed)?;
    if !response.status().is_success() {
        let status = response.status();
        return Err(Error::new(format!("the server answered {status}")));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Error::new(format!("it is larger than {limit} MiB")));
        }
    }
    Ok(bytes)
}
