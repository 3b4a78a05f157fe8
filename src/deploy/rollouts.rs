//! The objects that were deployed and have not yet been seen to roll out.

use std::sync::Arc;

use futures::future::try_join_all;
use indexmap::IndexMap;

use super::DeployTarget;
use crate::error::Result;
use crate::manifest::{Object, ObjectId};
use crate::observe::status;

#[derive(Clone, Default)]
pub struct Rollouts(IndexMap<ObjectId, (Arc<Object>, Arc<status::Options>)>);

impl Rollouts {
    pub fn add(&mut self, object: &Arc<Object>, options: &Arc<status::Options>) {
        if options.selectors.kind_of(&object.id).is_some() {
            self.0
                .insert(object.id.clone(), (object.clone(), options.clone()));
        }
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.0.shift_remove(id);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// If cancelled, they all stay due.
    pub async fn wait(&mut self, target: &DeployTarget) -> Result<()> {
        let due: Vec<_> = self.0.values().collect();
        let modules = due.chunk_by(|one, other| Arc::ptr_eq(&one.1, &other.1));
        let waits = modules.map(|module| {
            status::wait(
                &target.cluster,
                module.iter().map(|(object, _)| &**object),
                &module[0].1,
                &target.reporter,
            )
        });
        let outcome = try_join_all(waits).await;
        self.0.clear();
        outcome.map(drop)
    }
}
