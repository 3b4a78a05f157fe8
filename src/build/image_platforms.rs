//! Which nodes can run the artifacts' images.

use futures::future::join_all;

use super::{Builder, Platform};
use crate::image::{Images, NodePlatforms};

impl Builder {
    /// What the artifact is built for. Empty if that is left to the engine.
    pub fn platforms(&self, index: usize) -> NodePlatforms {
        let platforms = self.artifacts[index].platforms.iter();
        platforms.map(Platform::node_labels).collect()
    }

    /// Asks the registries what images that were built earlier run on.
    pub async fn with_platforms(&self, images: &Images) -> Images {
        let batch = self.batch();
        let registries = &self.stores(&batch).registries;
        let found = join_all(images.iter().map(|(_, image)| registries.platforms(image))).await;
        let mut known = images.clone();
        for ((artifact, _), platforms) in images.iter().zip(found) {
            match platforms {
                Ok(platforms) => known.set_platforms(artifact, platforms),
                Err(error) => (self.reporter).warn(error.note(format!(
                    "the platforms of {artifact} are unknown, so it may be put on any node"
                ))),
            }
        }
        known
    }
}
