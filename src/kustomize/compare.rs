//! Where the pinned kustomize binary and the native renderer disagree.

use indexmap::IndexMap;

use crate::error::Result;
use crate::manifest::Object;
use crate::manifest::masked;
use crate::yaml;

/// One section of text for each disagreement. It is an error if neither side renders.
pub fn disagreements(
    binary: Result<Vec<Object>>,
    native: Result<Vec<Object>>,
) -> Result<Vec<String>> {
    let (theirs, ours) = match (binary, native) {
        (Ok(theirs), Ok(ours)) => (theirs, ours),
        (Err(error), Ok(_)) => {
            return Ok(vec![format!(
                "The binary fails where devloop does not: {error:#}\n"
            )]);
        }
        (Ok(_), Err(error)) => {
            return Ok(vec![format!(
                "devloop fails where the binary does not: {error:#}\n"
            )]);
        }
        (Err(_), Err(error)) => return Err(error),
    };
    let by_id = |objects: Vec<Object>| -> IndexMap<_, _> {
        objects
            .into_iter()
            .map(|one| ((one.id.clone(), one.version.clone()), one))
            .collect()
    };
    let (theirs, ours) = (by_id(theirs), by_id(ours));
    let mut sections = Vec::new();
    for (key, our) in &ours {
        match theirs.get(key) {
            None => sections.push(format!(
                "{:#} ({}): only devloop renders it\n",
                our.id, our.at
            )),
            Some(their) if their.body != our.body => sections.push(format!(
                "{:#} ({}) differs:\n{}",
                our.id,
                our.at,
                difference(their, our)
            )),
            Some(_) => {}
        }
    }
    let missing = theirs.iter().filter(|(key, _)| !ours.contains_key(*key));
    sections
        .extend(missing.map(|(_, their)| format!("{:#}: only the binary renders it\n", their.id)));
    let mut shared = ours
        .keys()
        .filter(|key| theirs.contains_key(*key))
        .zip(theirs.keys().filter(|key| ours.contains_key(*key)));
    if let Some(((our, _), (their, _))) = shared.find(|(our, their)| our != their) {
        sections.push(format!(
            "The order differs: the binary has {their:#} where devloop has {our:#}\n"
        ));
    }
    Ok(sections)
}

fn difference(theirs: &Object, ours: &Object) -> String {
    let [theirs, ours] = [theirs, ours].map(|one| yaml::emit(&masked(&one.id, one.body.clone())));
    if theirs == ours {
        return "  in its secret values\n".into();
    }
    similar::TextDiff::from_lines(&theirs, &ours)
        .unified_diff()
        .header("binary", "devloop")
        .to_string()
}
