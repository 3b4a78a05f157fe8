//! Which of a module's releases may install at the same time.

use super::release::Release;
use crate::manifest::ObjectId;

/// Each `helm` holds tens of megabytes.
pub const AT_ONCE: usize = 8;

/// The releases, in groups that can each be installed at once.
pub fn steps(releases: &[Release], namespace: &str, sequential: bool) -> Vec<Vec<ObjectId>> {
    let id = |index: usize| releases[index].id(namespace);
    let groups = groups(releases, most_at_once(releases, sequential)).into_iter();
    groups
        .map(|group| group.into_iter().map(id).collect())
        .collect()
}

/// The indexes of the releases in declared order, but each after those that it depends on.
pub fn in_order(releases: &[Release]) -> Vec<usize> {
    groups(releases, 1).concat()
}

fn groups(releases: &[Release], limit: usize) -> Vec<Vec<usize>> {
    let (mut is_up, mut groups) = (vec![false; releases.len()], Vec::new());
    loop {
        let can_start = |index: &usize| {
            !is_up[*index]
                && releases[*index]
                    .depends_on
                    .iter()
                    .all(|other| is_up[*other])
        };
        let group: Vec<_> = (0..releases.len()).filter(can_start).take(limit).collect();
        if group.is_empty() {
            return groups;
        }
        for index in &group {
            is_up[*index] = true;
        }
        groups.push(group);
    }
}

pub fn most_at_once(releases: &[Release], sequential: bool) -> usize {
    match releases.first().and_then(|release| release.concurrency) {
        _ if sequential => 1,
        Some(0) => usize::MAX,
        limit => limit.unwrap_or(AT_ONCE),
    }
}
