//! Plays histories of several people on one cluster, and checks three things: nothing is deleted
//! that a live deployment declares, no claim is lost, and deleting everything leaves nothing unnamed.

mod cluster;
mod history;
mod oracle;
mod process;

use cluster::{Cluster, Stop, id_of, name_of};
use history::{PEOPLE, Step, history};

use super::deletion::{GUARDS, SWITCHED_OFF};

const HISTORIES: u64 = 1000;

fn play(seed: u64) -> Result<(), String> {
    let (mut cluster, steps) = (Cluster::default(), history(seed));
    for (number, step) in steps.iter().enumerate() {
        cluster.writes_left = None;
        match step {
            Step::Command(command) => {
                if let Err(Stop::WrongDeletion(fault)) = process::run(&mut cluster, command, number)
                {
                    return Err(format!("seed {seed}, step {number}: {fault}"));
                }
            }
            Step::Create(name) => {
                let (id, label) = (id_of(name), (name.name == "copy").then_some(PEOPLE[0].0));
                if !cluster.objects.contains_key(&id) && cluster.apply(&id, label).is_ok() {
                    cluster.oracle.made_by_hand.insert(name.clone());
                }
            }
            Step::Annotate(name) => {
                if let Some(object) = cluster.objects.get_mut(&id_of(name)) {
                    object.keep_annotation = Some("devloop.dev/keep");
                    cluster.oracle.annotated.insert(name.clone());
                }
            }
            Step::Damage(deployment) => {
                if cluster.records.contains_key(deployment) {
                    cluster.oracle.damaged.insert(*deployment);
                }
            }
        }
    }
    for (id, object) in &cluster.objects {
        let release = object
            .release
            .as_ref()
            .filter(|it| cluster.objects.contains_key(it));
        let is_named =
            cluster.named.contains(id) || release.is_some_and(|it| cluster.named.contains(it));
        let verdict = cluster.oracle.check_remnant(&name_of(id), is_named);
        verdict.map_err(|fault| format!("seed {seed}: {fault}"))?;
    }
    Ok(())
}

#[test]
fn no_history_loses_an_object_or_leaves_one_unnamed() {
    let faults: Vec<_> = (0..HISTORIES).filter_map(|seed| play(seed).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn some_history_goes_wrong_without_any_one_guard() {
    for (guard, _) in GUARDS {
        SWITCHED_OFF.set(Some(guard));
        let is_needed = (0..HISTORIES).any(|seed| play(seed).is_err());
        assert!(is_needed, "no history needs the guard `{guard}`");
    }
}
