//! The `replicas` transformer.

use super::Stage;
use crate::error::Result;
use crate::kustomize::field::Field;
use crate::kustomize::specs::{Leaf, Specs};
use crate::yaml::Node;

pub fn set(stage: &mut Stage, entry: Field, specs: &Specs) -> Result<()> {
    entry.of(&["name", "count"])?;
    let (name, session) = (entry.get("name").text()?, stage.session);
    let count = Node::plain(entry.get("count").number()?.to_string(), entry.at);
    let mut found = false;
    for spec in specs {
        let named = stage
            .resources
            .maybe_named(&name, None)
            .filter(|(_, resource)| {
                resource.aliases().any(|alias| {
                    alias.name == name && spec.of.selects_as(&resource.id.of, alias.kind)
                })
            });
        for position in named.map(|(position, _)| position).collect::<Vec<_>>() {
            found = true;
            stage
                .resources
                .edit(position, stage.cause("replicas", entry.at), |resource| {
                    spec.apply(resource, session, Leaf::Scalar, &mut |slot, type_check| {
                        type_check.set_scalar(slot, count.clone())
                    })
                })?;
        }
    }
    if found {
        return Ok(());
    }
    let scalable = stage
        .resources
        .iter()
        .filter(|(_, one)| specs.iter().any(|spec| spec.of.selects(&one.id.of)));
    let kinds: Vec<_> = specs.iter().map(|spec| &*spec.of.kind).collect();
    Err(entry
        .error(format!("no workload is called `{name}`"))
        .suggest(&name, scalable.map(|(_, one)| one.original().name))
        .hint(format!(
            "`replicas` applies to these kinds: {}",
            kinds.join(", ")
        )))
}
