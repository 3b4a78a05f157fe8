//! Remembers what the cluster refused, so that `dev` sends it again only when that could help.

use super::Pass;
use crate::deploy::deployer::Failed;
use crate::deploy::parts::Item;
use crate::error::Error;
use crate::event::Outcome;
use crate::manifest::ObjectId;

impl Pass<'_> {
    pub(super) fn stops_at_failure(&self, index: usize) -> bool {
        !self.is_dev() && !self.settings(index).continue_on_error
    }

    pub(super) fn fail(&mut self, index: usize, id: &ObjectId, error: Error) {
        self.results.fail(id, error);
        self.has_failed = true;
        self.is_halted |= self.stops_at_failure(index);
    }

    /// Fails the object, and keeps later passes from sending the same manifest again.
    pub(super) fn fail_object(
        &mut self,
        index: usize,
        item: &Item,
        error: Error,
        is_curable: bool,
    ) {
        let id = &item.object().id;
        self.fail(index, id, error);
        if !self.is_cut_off {
            let digest = item.digest().into_owned();
            let failed = Failed { digest, is_curable };
            self.deployer.failed.insert(id.clone(), failed);
        }
    }

    pub(super) fn forget_outdated_failures(&mut self) {
        let mut earlier = std::mem::take(&mut self.deployer.failed);
        for item in self.parts.iter().flat_map(|part| &part.items) {
            if earlier.is_empty() {
                break;
            }
            let found = earlier.remove_entry(&item.object().id);
            let same = found.filter(|(_, failed)| failed.digest == item.digest());
            self.deployer.failed.extend(same);
        }
    }

    /// What an object failed for may have come since, from this pass or from someone else.
    pub(super) fn retry_curable_failures(&mut self, failed_before: &[ObjectId]) {
        let changes = [Outcome::Created, Outcome::Changed, Outcome::Replaced];
        if failed_before.is_empty() || !self.is_dev() || !self.results.has(&changes) {
            return;
        }
        for id in failed_before {
            if self.deployer.failed.get(id).is_some_and(|it| it.is_curable) {
                self.deployer.failed.remove(id);
                self.wakeups.push(Box::pin(async {}));
            }
        }
    }
}
