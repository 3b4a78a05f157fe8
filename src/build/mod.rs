//! Artifacts to image references: inputs, tags, the cache, and one file for each builder.
//!
//! An image is reused only if everything that fed it is the same and it is found to exist still.

mod artifact;
mod batch;
mod builder;
mod builders;
mod built_images;
mod debug;
pub mod dockerfile;
mod files;
#[cfg(test)]
mod fuzz;
mod image_config;
mod image_platforms;
mod image_tests;
mod inputs;
mod layer;
mod layout;
mod live;
mod local_cluster;
mod local_registry;
mod memo;
mod named_bases;
mod needs;
mod nodes;
mod options;
pub mod output;
mod platforms;
mod skaffold_cache;
mod step;
mod store;
mod tags;

pub use builder::{Builder, Built, Outline};
pub use built_images::BuiltImages;
pub use files::relative;
pub use layout::Layout;
pub use live::{Contents, LocalBuild, Update};
pub use local_cluster::LocalCluster;
pub use local_registry::LocalRegistry;
pub use needs::{Needs, Sources};
pub use nodes::Nodes;
pub use options::Options;
pub use platforms::Platform;
pub use store::{Engine, GET_BUILDX, registry_of, unreachable_hint};

use crate::error::{Error, Result};

/// Walks or reads files without holding up logs and forwarded ports.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Error::new(error.to_string()))?
}
