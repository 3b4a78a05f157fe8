//! Finds out which objects are provably as declared, so that they need not be sent.

use super::Pass;
use crate::deploy::deployer::Known;
use crate::deploy::parts::Part;
use crate::deploy::survey::survey;
use crate::error::Result;

impl Pass<'_> {
    /// Looks at the objects of the parts from `first` on. One that is on no record is taken to be new.
    pub(super) async fn look(&mut self, first: usize) -> Result<()> {
        let (site, known) = (&self.deployer.site, &mut self.deployer.known);
        let wanted = || self.parts[first..].iter().flat_map(Part::wanted);
        let is_on_record = |id| {
            self.inventory
                .records()
                .any(|record| record.objects.contains_key(id))
        };
        let expected =
            wanted().filter(|wanted| known.contains_key(wanted.id()) || is_on_record(wanted.id()));
        let mut findings = survey(
            &site.cluster,
            &site.project,
            expected.map(|wanted| (wanted.id(), &*wanted.resource)),
        )
        .await;
        for wanted in wanted() {
            let Some(finding) = findings.remove(wanted.id()) else {
                continue;
            };
            let last = known
                .remove(wanted.id())
                .and_then(|last| last.applied.and(last.live?.proof));
            match finding {
                Ok(Some(live)) => {
                    let is_proven = (last.is_some() && last == live.proof)
                        || self.inventory.proves(wanted.id(), &live);
                    let applied = live
                        .digest
                        .clone()
                        .filter(|_| is_proven && site.is_settled(wanted, &live));
                    known.insert(
                        wanted.id().clone(),
                        Known {
                            live: Some(live),
                            applied,
                        },
                    );
                }
                Err(refusal) if refusal.is_outage() => return Err(refusal.into()),
                // The write will tell what is wrong.
                Ok(None) | Err(_) => {}
            }
        }
        Ok(())
    }
}
