//! Compares two renders, object by object.

use std::collections::{HashMap, VecDeque};

use super::Comparison;
use crate::manifest::Object;

/// In the order of `after`, and then those that only `before` has. Objects that share an id, as
/// with `generateName`, pair off in order.
pub fn pair(before: Vec<Object>, after: Vec<Object>) -> Vec<Comparison> {
    let mut places: HashMap<_, VecDeque<_>> = HashMap::new();
    for (index, object) in before.iter().enumerate() {
        places
            .entry(object.id.clone())
            .or_default()
            .push_back(index);
    }
    let mut before: Vec<_> = before.into_iter().map(Some).collect();
    let mut comparisons = Vec::new();
    for object in after {
        let place = places.get_mut(&object.id).and_then(VecDeque::pop_front);
        let old = place
            .and_then(|index| before[index].take())
            .map(|old| old.body);
        comparisons.push(Comparison::of(&object).between(old, Some(object.body)));
    }
    let gone = before.into_iter().flatten();
    comparisons
        .extend(gone.map(|old| Comparison::undeclared(&old.id).between(Some(old.body), None)));
    comparisons
}
