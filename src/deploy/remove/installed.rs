//! A release in the cluster, as the `helm` program reads and removes it.

use std::collections::HashMap;

use futures::future::join_all;

use crate::deploy::DeployTarget;
use crate::error::Result;
use crate::helm;
use crate::manifest::{Object, ObjectId};

pub struct Installed {
    pub owner: Option<String>,
    pub objects: Vec<Object>,
    pub hook_objects: Vec<Object>,
    pub depends_on: Vec<ObjectId>,
    pub is_native: bool,
}

impl Installed {
    pub async fn read_all(
        target: &DeployTarget,
        ids: &[ObjectId],
    ) -> HashMap<ObjectId, Result<Option<Self>>> {
        let read = async |id: &ObjectId| {
            let found = helm::installed(&target.options.access, id).await;
            let installed = |(owner, objects): (String, _)| Self {
                owner: Some(owner).filter(|owner| !owner.is_empty()),
                objects,
                hook_objects: Vec::new(),
                depends_on: Vec::new(),
                is_native: false,
            };
            (id.clone(), found.map(|found| found.map(installed)))
        };
        join_all(ids.iter().map(read)).await.into_iter().collect()
    }

    pub async fn begin_uninstall(&self, _: &DeployTarget, _: &ObjectId) -> Result<()> {
        Ok(())
    }

    pub async fn finish_uninstall(&self, target: &DeployTarget, id: &ObjectId) -> Result<()> {
        helm::uninstall(&target.options.access, id).await
    }
}
