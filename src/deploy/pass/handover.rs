//! Keeps a prune from costing an object that has moved between a Helm release and the manifests.

use std::collections::HashSet;

use super::Pass;
use crate::deploy::parts::ModulePlan;
use crate::deploy::remove::Candidates;
use crate::manifest::ObjectId;

impl Pass<'_> {
    /// Takes out of `candidates` what a release has taken over, and gives those names.
    pub(super) fn cede_to_releases(&self, candidates: &mut Candidates) -> HashSet<ObjectId> {
        let of_releases = self.deployer.release_objects.iter();
        let staying = of_releases.filter(|(release, _)| !candidates.contains_key(release));
        // A chart's objects have the release's namespace even if their kind has none.
        let ceded: HashSet<_> = staying
            .flat_map(|(_, objects)| objects)
            .flat_map(|object| {
                let id = &object.id;
                [id.clone(), ObjectId::new(&id.group, &id.kind, "", &id.name)]
            })
            .filter(|id| candidates.contains_key(id))
            .collect();
        candidates.retain(|id, _| !ceded.contains(id));
        ceded
    }

    /// The declared objects that Helm would delete with this release.
    pub(super) fn declared_in<'s>(
        &'s self,
        release: &'s ObjectId,
    ) -> impl Iterator<Item = &'s ObjectId> {
        let parts = self.parts.iter().filter(|_| release.is_release());
        let declared = parts
            .flat_map(ModulePlan::desired)
            .map(|desired| desired.id());
        declared.filter(move |id| {
            let known = self.deployer.known.get(id);
            let live = known.and_then(|known| known.live.as_ref());
            live.is_some_and(|live| live.release.as_deref() == Some(release))
        })
    }
}
