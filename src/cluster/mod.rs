//! The connection to the API server: kubeconfig, credentials, transport, retries and discovery.

mod credentials;
mod discovery;
mod error;
mod kubeconfig;
mod proxy;
mod read;
mod request;
mod retry;
mod session;
mod target;
mod tls;
mod transport;

use std::sync::Arc;

pub use discovery::Resource;
pub use error::ApiError;
pub use read::Detail;
pub use request::{Reply, Request};
pub use target::Target;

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

    /// A `kube` client for watches, logs and WebSockets. It never retries, and a reply that has
    /// begun has no time limit.
    pub fn client(&self) -> kube::Client {
        let session = self.session.clone();
        let service = tower::service_fn(move |request| {
            let session = session.clone();
            async move { session.send(request).await }
        });
        kube::Client::new(service, "default")
    }
}
