//! The images that one command has built, so that it can remove them when it ends.
//!
//! Only the names that it gave are removed, and nothing by force. So an image stays if a container
//! uses it, or if someone has given it another name.

use std::sync::{Arc, Mutex};

use super::{Engine, LocalCluster};
use crate::error::Result;
use crate::event::Reporter;
use crate::image::Reference;
use crate::mutex::lock;

/// Clones share one list, which outlives each reading of the config.
#[derive(Clone, Default)]
pub struct BuiltImages(Arc<Mutex<Vec<BuiltImage>>>);

#[derive(PartialEq)]
struct BuiltImage {
    /// It decides which engine has the image.
    cluster: Option<LocalCluster>,
    id: String,
    names: Vec<String>,
}

impl BuiltImages {
    /// An image that a builder has pushed without the engine needs no removal.
    pub(super) async fn note(
        &self,
        names: [&Reference; 2],
        engine: &Engine,
        cluster: Option<&LocalCluster>,
    ) {
        let names = names.map(|name| format!("{}:{}", name.name, name.tag_or_latest()));
        let Ok(Some(found)) = engine.inspect(&names[0]).await else {
            return;
        };
        let image = BuiltImage {
            cluster: cluster.cloned(),
            id: found.id,
            names: names.into(),
        };
        let mut all = lock(&self.0);
        if !all.contains(&image) {
            all.push(image);
        }
    }

    pub async fn remove(&self, keeps_parents: bool, reporter: &Reporter) {
        let all = std::mem::take(&mut *lock(&self.0));
        let mut removed = 0;
        // The newest first, since it may be built on an earlier one.
        for image in all.iter().rev() {
            match image.remove(keeps_parents).await {
                Ok(()) => removed += 1,
                Err(error) => reporter.warn(error.about(format!("{} stays", image.names[0]))),
            }
        }
        if !all.is_empty() {
            reporter.notice(format!("Removed {removed} of {} built images", all.len()));
        }
    }
}

impl BuiltImage {
    async fn remove(&self, keeps_parents: bool) -> Result<()> {
        let engine = LocalCluster::engine(self.cluster.as_ref());
        for name in &self.names {
            // A later build may have moved the name to another image.
            if (engine.inspect(name).await?).is_some_and(|found| found.id == self.id) {
                engine.remove(name, keeps_parents).await?;
            }
        }
        match engine.inspect(&self.id).await? {
            Some(left) if !left.has_name() => engine.remove(&self.id, keeps_parents).await,
            _ => Ok(()),
        }
    }
}
