//! Finds out which objects are provably as declared, so that they need not be sent.

use super::Pass;
use crate::deploy::deployer::Known;
use crate::deploy::live_lookup::look_up;
use crate::deploy::parts::ModulePlan;
use crate::error::Result;

impl Pass<'_> {
    /// Looks at the objects of the parts from `first` on. One that is on no record is taken to be new.
    pub(super) async fn detect_unchanged(&mut self, first: usize) -> Result<()> {
        let (target, known) = (&self.deployer.target, &mut self.deployer.known);
        let desired = || self.parts[first..].iter().flat_map(ModulePlan::desired);
        let expected = desired().filter(|desired| {
            known.contains_key(desired.id()) || self.inventory.lists(desired.id())
        });
        let mut findings = look_up(
            &target.cluster,
            &target.project,
            expected.map(|desired| (desired.id(), &*desired.resource)),
        )
        .await;
        for desired in desired() {
            let Some(finding) = findings.remove(desired.id()) else {
                continue;
            };
            let last = known
                .remove(desired.id())
                .and_then(|last| last.applied.and(last.live?.proof));
            match finding {
                Ok(Some(live)) => {
                    let is_proven = (last.is_some() && last == live.proof)
                        || self.inventory.proves(desired.id(), &live);
                    let applied = live
                        .digest
                        .clone()
                        .filter(|_| is_proven && target.is_settled(desired, &live));
                    known.insert(
                        desired.id().clone(),
                        Known {
                            live: Some(live),
                            applied,
                        },
                    );
                }
                Err(api_error) if api_error.is_outage() => return Err(api_error.into()),
                // The write will tell what is wrong.
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }
}
