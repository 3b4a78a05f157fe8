//! The only Kubernetes client: credentials, proxies, TLS, requests, discovery, watches and WebSockets.

mod address;
mod credentials;
mod discovery;
mod error;
mod exec;
mod proxy;
mod proxy_choice;
mod read;
mod reason;
mod redact;
mod reflector;
mod request;
mod retry;
mod session;
mod settings;
pub mod socket;
mod stream;
mod target;
mod tls;
mod transport;

use std::sync::Arc;

pub use credentials::end_credential_plugins;
pub use discovery::Resource;
pub use error::ApiError;
pub use exec::{Exec, ExecError};
pub use read::Detail;
pub use reason::{Reason, is_policy_denial};
pub use reflector::{Changed, Contents, Item, Reflector};
pub use request::{Reply, Request};
pub use stream::Backoff;
pub use target::{KubeconfigCopy, Target};
pub use tls::install_cryptography;

use crate::error::Result;

/// Cheap to clone: all clones share one connection and one discovery cache.
#[derive(Clone)]
pub struct Cluster {
    session: Arc<session::Session>,
    kinds: Arc<discovery::Cache>,
    delays: Arc<retry::Delays>,
}

impl Cluster {
    /// Gets credentials. The network is first used by the first request.
    pub async fn connect(target: &Target) -> Result<Self> {
        let session = session::Session::open(target.client_config()?, &target.context).await?;
        Ok(Self {
            session: Arc::new(session),
            kinds: Arc::default(),
            delays: Arc::default(),
        })
    }
}
